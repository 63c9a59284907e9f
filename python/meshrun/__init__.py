"""Runs compiled tensor programs: on one device, sharded over a mesh, or as a pipeline."""

import atexit as _atexit

import numpy as _np

from meshrun import _client, _core, _elements, _errors, ir, pjrt
from meshrun._array import Array, Shard, assemble, device_put, from_dlpack, zeros
from meshrun._callbacks import register_callback
from meshrun._checkpoint import Checkpoint, save_checkpoint
from meshrun._client import Client, Device, Memory, Stream, default_client, set_default_client
from meshrun._cluster import Cluster, default_cluster
from meshrun._compile import CompileOptions, compile, format_version, load
from meshrun._coordination import Coordination, CoordinationService
from meshrun._custom_calls import (
    load_library,
    register_custom_call,
    register_ffi_type,
    set_llvm_option,
)
from meshrun._decorator import jit
from meshrun._differentiate import DerivativeRule, differentiate, grad
from meshrun._errors import (
    AbortedError,
    AlreadyExistsError,
    ArgumentError,
    CancelledError,
    DataLossError,
    DeadlineExceededError,
    Error,
    FailedPreconditionError,
    InternalError,
    InvalidArgumentError,
    NotFoundError,
    OutOfRangeError,
    PermissionDeniedError,
    ResourceExhaustedError,
    UnauthenticatedError,
    UnavailableError,
    UnimplementedError,
)
from meshrun._events import Cancellation, Event
from meshrun._executable import Executable
from meshrun._execution import ExecuteOptions, Execution
from meshrun._files import command_path, include_directory, library_directory
from meshrun._pipeline import Fragment, Listing, Origin, Pipeline, Port
from meshrun._plan import FragmentProgram, Plan, PlannedFragment, PlannedMesh
from meshrun._profile import (
    Profile,
    ProfileEvent,
    ProfileLine,
    ProfileServer,
    activity,
    capture_profile,
    load_profile,
    profile,
)
from meshrun._program import Program, Verdict, check, passes
from meshrun._records import (
    AllocatorStatistics,
    Collective,
    Cost,
    GatheredOp,
    MemoryStatistics,
    Parameter,
    Signature,
    Topology,
)
from meshrun._server import Server
from meshrun._sharding import Mesh, Sharding
from meshrun._simulation import Link, SimulatedMesh, Simulation, simulate
from meshrun._tensor_files import load_tensors, save_tensors
from meshrun._traced_callback import callback
from meshrun._xla_sharding import XlaSharding

__all__ = [
    "AbortedError",
    "AllocatorStatistics",
    "AlreadyExistsError",
    "ArgumentError",
    "Array",
    "Cancellation",
    "CancelledError",
    "Checkpoint",
    "Client",
    "Collective",
    "Cluster",
    "CompileOptions",
    "Coordination",
    "CoordinationService",
    "Cost",
    "Link",
    "SimulatedMesh",
    "Simulation",
    "simulate",
    "Collective",
    "ExecuteOptions",
    "Execution",
    "FragmentProgram",
    "GatheredOp",
    "Listing",
    "Port",
    "XlaSharding",
    "format_version",
    "pjrt",
    "DataLossError",
    "DeadlineExceededError",
    "DerivativeRule",
    "Device",
    "Error",
    "Event",
    "Executable",
    "ExecuteOptions",
    "Execution",
    "FailedPreconditionError",
    "Fragment",
    "FragmentProgram",
    "GatheredOp",
    "InternalError",
    "InvalidArgumentError",
    "Listing",
    "Memory",
    "MemoryStatistics",
    "Mesh",
    "NotFoundError",
    "Origin",
    "OutOfRangeError",
    "Parameter",
    "PermissionDeniedError",
    "Pipeline",
    "Plan",
    "PlannedFragment",
    "PlannedMesh",
    "Port",
    "Profile",
    "ProfileEvent",
    "ProfileLine",
    "ProfileServer",
    "Program",
    "ResourceExhaustedError",
    "Server",
    "Shard",
    "Sharding",
    "Signature",
    "Stream",
    "Topology",
    "UnauthenticatedError",
    "UnavailableError",
    "UnimplementedError",
    "Verdict",
    "XlaSharding",
    "activity",
    "assemble",
    "callback",
    "capture_profile",
    "check",
    "command_path",
    "compile",
    "default_client",
    "default_cluster",
    "device_put",
    "differentiate",
    "format_version",
    "from_dlpack",
    "grad",
    "include_directory",
    "ir",
    "jit",
    "library_directory",
    "load",
    "load_library",
    "load_profile",
    "load_tensors",
    "passes",
    "pjrt",
    "profile",
    "register_callback",
    "register_custom_call",
    "register_ffi_type",
    "save_checkpoint",
    "save_tensors",
    "set_default_client",
    "set_llvm_option",
    "zeros",
]
__version__ = _core.version

_core.set_hooks(
    _errors.make_error, _errors.capture_stack, _client.log, Array, _np.ndarray, _elements.ELEMENTS
)
_atexit.register(_core.cancel, None)

# Tracebacks then show the public names.
for _kind in (Error, ArgumentError, *Error.__subclasses__()):
    _kind.__module__ = __name__
