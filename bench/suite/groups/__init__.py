"""The groups of the suite, in the order of the report."""

from . import apps, cluster, data, databases, entities, gateway, grpc, http, primitives, sockets, system, workloads

GROUPS = [
    workloads.actors,
    apps.apps,
    workloads.savina,
    workloads.strain,
    workloads.tasks,
    primitives.core,
    primitives.sync,
    primitives.streams,
    primitives.parallel,
    http.costs,
    http.latency,
    gateway.gateway,
    grpc.grpc,
    sockets.websocket,
    sockets.echo,
    primitives.sockets,
    entities.entities,
    cluster.cluster,
    databases.databases,
    system.client,
    system.system,
    data.compression,
    data.crypto,
    data.json,
    data.regex,
]
