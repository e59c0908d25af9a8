"""One world for each kind of integration."""

from simulation.worlds.flows import FlowWorld
from simulation.worlds.imports import ImportWorld
from simulation.worlds.replication import ReplicationWorld
from simulation.worlds.sync import SyncWorld
from simulation.worlds.world import World

WORLDS: dict[str, type[World]] = {
    "import": ImportWorld,
    "replication": ReplicationWorld,
    "sync": SyncWorld,
    "flow": FlowWorld,
}
