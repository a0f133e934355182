"""Doing a run's job on a worker, through Nomad.

The run's process stays on the coordinator, as a relay. It has Nomad start `factory-worker` somewhere, and the two then
trade files: Nomad's exec stream carries them out, and its file API brings them back. Every step can be repeated, so a
broken connection costs only the wait.
"""
