from factory.domain.endings import OVERTIME as OVERTIME
from factory.domain.endings import superseded as superseded
