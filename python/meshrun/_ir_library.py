"""The functions of meshrun/ir.h. They are many and small, so they are called through ctypes."""

import ctypes
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from functools import cache
from typing import Any

from meshrun import _core
from meshrun._errors import make_error


class Handle(ctypes.Structure):
    _fields_ = (("module", c_void_p), ("item", c_void_p))


class Place(ctypes.Structure):
    _fields_ = (("block", Handle), ("before", Handle))


class ArrayType(ctypes.Structure):
    _fields_ = (("element", c_int), ("rank", c_int), ("dimensions", POINTER(c_int64)))


class Contents(ctypes.Structure):
    _fields_ = (
        *(("kind", c_int), ("count", c_int), ("integer", c_int64), ("real", c_double)),
        *(("data", c_void_p), ("size", c_size_t), ("type", ArrayType)),
    )


class Blob(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("size", c_size_t), ("allocator", c_void_p))


PassFunction = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_void_p)

# A signature is the letter of the result, and then one for each argument.
LETTERS: dict[str, Any] = {
    "-": None,
    "p": c_void_p,
    "h": Handle,
    "P": Place,
    "A": ArrayType,
    "C": Contents,
    "F": PassFunction,
    "s": c_char_p,
    "b": c_bool,
    "i": c_int,
    "l": c_int64,
    "d": c_double,
    "z": c_size_t,
}
SIGNATURES = {
    "status_create": "pis",
    "status_get_code": "ip",
    "status_message": "sp",
    "status_destroy": "-p",
    "blob_destroy": "-p",
    "pass_register": "pssFp",
    "pass_unregister": "ps",
    "ir_module_create": "ppp",
    "ir_module_from_program": "ppp",
    "ir_module_destroy": "-p",
    "ir_module_take_error": "pp",
    "ir_module_print": "ppbp",
    "ir_module_verify": "pp",
    "ir_module_clone": "ppp",
    "ir_module_run_passes": "pps",
    "ir_module_link": "pppsp",
    "ir_tensor_type": "hpA",
    "ir_parse_type": "hps",
    "ir_type_text": "sh",
    "ir_type_as_array": "Ah",
    "ir_integer_attribute": "hpil",
    "ir_real_attribute": "hpid",
    "ir_complex_attribute": "hpidd",
    "ir_string_attribute": "hpsz",
    "ir_integers_attribute": "hppi",
    "ir_dense_attribute": "hhsz",
    "ir_compound_attribute": "hpppi",
    "ir_parse_attribute": "hps",
    "ir_symbol_attribute": "hps",
    "ir_attribute_text": "sh",
    "ir_attribute_contents": "Ch",
    "ir_attribute_item": "hhip",
    "ir_module_attributes": "hp",
    "ir_function_attributes": "hh",
    "ir_argument_attributes": "hhi",
    "ir_result_attributes": "hhi",
    "ir_op_attributes": "hh",
    "ir_set_module_attribute": "-psh",
    "ir_set_function_attribute": "-hsh",
    "ir_set_argument_attribute": "-hish",
    "ir_set_result_attribute": "-hish",
    "ir_set_op_attribute": "-hsh",
    "ir_add_function": "hpsbpipi",
    "ir_function_count": "ip",
    "ir_function_at": "hpi",
    "ir_find_function": "hps",
    "ir_function_name": "sh",
    "ir_function_is_public": "bh",
    "ir_function_body": "hh",
    "ir_function_result_count": "ih",
    "ir_function_result_type": "hhi",
    "ir_at_end": "Ph",
    "ir_before": "Ph",
    "ir_after": "Ph",
    "ir_build_op": "hPspipi",
    "ir_parse_op": "hPspi",
    "ir_build_constant": "hPh",
    "ir_build_call": "hPhpi",
    "ir_build_return": "hPpi",
    "ir_clone_op": "hPh",
    "ir_move_op": "-Ph",
    "ir_erase_op": "-h",
    "ir_add_region": "hhpi",
    "ir_set_operand": "-hih",
    "ir_replace_uses": "-hh",
    "ir_set_location": "-hsii",
    "ir_first_op": "hh",
    "ir_next_op": "hh",
    "ir_block_owner": "hh",
    "ir_value_producer": "hh",
    "ir_value_user": "hhi",
    "ir_value_type": "hh",
    "ir_block_argument_count": "ih",
    "ir_block_argument": "hhi",
    "ir_op_name": "sh",
    "ir_op_text": "sh",
    "ir_op_location": "sh",
    "ir_op_block": "hh",
    "ir_op_function": "hh",
    "ir_op_operand_count": "ih",
    "ir_op_result_count": "ih",
    "ir_op_region_count": "ih",
    "ir_op_operand": "hhi",
    "ir_op_result": "hhi",
    "ir_op_region": "hhi",
}


@cache
def function(name: str) -> Any:
    """The extension leads to the library that it uses. Calls keep the GIL, as a module needs."""
    found = ctypes.PyDLL(_core.__file__)["mr_" + name]
    found.restype, *arguments = (LETTERS[letter] for letter in SIGNATURES[name])
    found.argtypes = arguments
    return found


def check(status: int | None) -> None:
    """Takes a status, and raises it."""
    if status:
        code, message = function("status_get_code")(status), function("status_message")(status)
        function("status_destroy")(status)
        raise make_error(code, message, None)


def make_status(code: int, message: str) -> int:
    return int(function("status_create")(code, b"%s", message.encode(errors="replace")))


def program_pointer(capsule: _core.Handle) -> int:
    prototype = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)
    return int(prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"meshrun program"))
