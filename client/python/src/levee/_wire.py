"""The messages of levee.proto. The build writes _wire.binpb, and _wire.pyi for type checkers.

They are made from descriptors and not by generated code, which would tie the package to one version of Protobuf.
"""

from importlib import resources

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_schema = descriptor_pb2.FileDescriptorSet.FromString(resources.files("levee").joinpath("_wire.binpb").read_bytes())
# A pool of our own, since the program may have compiled the same schema for itself.
_classes = message_factory.GetMessages(_schema.file, descriptor_pool.DescriptorPool())
globals().update({name.removeprefix("levee.v1."): message for name, message in _classes.items()})
_kinds = next(enum for file in _schema.file for enum in file.enum_type if enum.name == "ErrorKind")
ERROR_KINDS = {kind.name: kind.number for kind in _kinds.value}
