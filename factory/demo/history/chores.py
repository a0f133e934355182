from factory.demo.history.routine import catalogue

__all__ = ["catalogue"]
