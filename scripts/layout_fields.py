"""Where each CPython version keeps what pitviper reads, as C expressions over its headers.

The keys are the members of struct py_layout (bpf/walk/runtime.h), and of struct py_object_layout
and struct py_task_layout (userspace/cpython/layout.h).
"""

from __future__ import annotations

from dataclasses import dataclass

ABSENT = "-1"


@dataclass(frozen=True)
class Build:
    minor: int
    micro: int
    free_threaded: bool

    def since(self, **by_minor: str) -> str:
        """Picks by version: since(v8="a", v11="b") is "a" for 3.8-3.10 and "b" from 3.11."""
        reached = [value for name, value in by_minor.items() if int(name[1:]) <= self.minor]
        return reached[-1] if reached else ABSENT

    def at(self, struct: str, **member_by_minor: str) -> str:
        member = self.since(**member_by_minor)
        return ABSENT if member == ABSENT else f"offsetof({struct}, {member})"

    def if_free_threaded(self, expression: str) -> str:
        return expression if self.free_threaded else ABSENT


RUNTIME = "_PyRuntimeState"
INTERP = "PyInterpreterState"
THREAD = "PyThreadState"
CODE = "PyCodeObject"
GC = "struct _gc_runtime_state"
GIL = "struct _gil_runtime_state"
KEYS = "PyDictKeysObject"


def headers(build: Build) -> list[str]:
    names = ["frameobject.h", "opcode.h", "pycore_pystate.h", "pycore_object.h"]
    if build.minor >= 9:
        names += ["pycore_runtime.h", "pycore_interp.h"]
    if build.minor >= 11:
        names += ["pycore_frame.h", "pycore_dict.h", "pycore_moduleobject.h"]
    if build.minor >= 14:
        names += ["pycore_interpframe.h"]
    return names


def with_read_size(prefix: str, fields: dict[str, str], *also: str) -> dict[str, str]:
    """Adds PREFIX_read_sz: how much of the structure one read must take to hold these fields."""
    end = "0"
    for offset in [*fields.values(), *also]:
        end = f"({{ long a = {end}, b = {offset}; a > b ? a : b; }})"
    return {**fields, f"{prefix}_read_sz": f"({end} + 8) / 8 * 8"}


def thread_fields(build: Build) -> dict[str, str]:
    fields = {
        "thread_previous": build.at(THREAD, v8="prev"),
        "thread_next": build.at(THREAD, v8="next"),
        "thread_interp": build.at(THREAD, v8="interp"),
        "thread_ident": build.at(THREAD, v8="thread_id"),
        "thread_serial": build.at(THREAD, v8="id"),
        "thread_use_cnt": build.at(THREAD, v8="gilstate_counter", v12=ABSENT),
        "thread_frame": build.at(THREAD, v8="frame", v11="cframe", v13="current_frame"),
        "thread_cframe": build.at(THREAD, v10="cframe", v13=ABSENT),
        "thread_base_frame": build.at(THREAD, v15="base_frame"),
        "thread_chunk": build.at(THREAD, v11="datastack_chunk"),
        "thread_chunk_top": build.at(THREAD, v11="datastack_top"),
        "thread_status": build.if_free_threaded(build.at(THREAD, v13="state")),
    }
    suspended = "1 << _Py_THREAD_SUSPENDED"
    if (build.minor, build.micro) >= (15, 1):
        suspended += " | 1 << _Py_THREAD_SUSPENDED_WAITING"
    return {
        **with_read_size("thread", fields),
        "cframe_frame": build.at("_PyCFrame", v11="current_frame", v13=ABSENT),
        "attached_status": "_Py_THREAD_ATTACHED" if build.free_threaded else "0",
        "suspended_statuses": suspended if build.free_threaded else "0",
    }


def frame_struct(build: Build) -> str:
    return build.since(v8="PyFrameObject", v11="_PyInterpreterFrame")


def frame_fields(build: Build) -> dict[str, str]:
    frame = frame_struct(build)
    fields = {
        "frame_previous": build.at(frame, v8="f_back", v11="previous"),
        "frame_code": build.at(frame, v8="f_code", v13="f_executable"),
        "frame_instruction": build.at(frame, v8="f_lasti", v11="prev_instr", v13="instr_ptr"),
        "frame_stack_top": build.at(frame, v11="stacktop", v12=ABSENT),
        "frame_owner": build.at(frame, v11="owner"),
        "frame_is_entry": build.at(frame, v11="is_entry", v12=ABSENT),
        "frame_bytecode_index": build.if_free_threaded(build.at(frame, v14="tlbc_index")),
    }
    return {
        **with_read_size("frame", fields),
        "generator_state_before": build.since(
            v11="offsetof(PyGenObject, gi_iframe) - offsetof(PyGenObject, gi_frame_state)",
            v12=ABSENT,
        ),
        "opcode_yield": "YIELD_VALUE",
        "opcode_watched_yield": build.since(v8="YIELD_VALUE", v12="INSTRUMENTED_YIELD_VALUE"),
        "instruction_unit_sz": build.since(v8="1", v10="2", v11="0"),
        "code_tag_mask": build.since(v8="0", v14="3"),
        "owner_generator": build.since(v8="255", v11="FRAME_OWNED_BY_GENERATOR"),
        "owner_first_internal": build.since(
            v8="255", v12="FRAME_OWNED_BY_CSTACK", v14="FRAME_OWNED_BY_INTERPRETER"
        ),
    }


def code_fields(build: Build) -> dict[str, str]:
    fields = {
        "code_name": build.at(CODE, v8="co_name", v11="co_qualname"),
        "code_short_name": build.at(CODE, v11="co_name"),
        "code_used_names": build.at(CODE, v8="co_names"),
        "code_filename": build.at(CODE, v8="co_filename"),
        "code_line_table": build.at(CODE, v8="co_lnotab", v10="co_linetable"),
        "code_first_line": build.at(CODE, v8="co_firstlineno"),
        "code_flags": build.at(CODE, v8="co_flags"),
        "code_version": build.at(CODE, v12="co_version"),
        "code_first_traceable": build.at(CODE, v11="_co_firsttraceable"),
        "code_extent": build.at(CODE, v8="co_code", v11="ob_base.ob_size"),
        "code_bytecode_copies": build.if_free_threaded(build.at(CODE, v14="co_tlbc")),
        "code_local_names": build.at(CODE, v8="co_varnames", v11="co_localsplusnames"),
    }
    return {
        **with_read_size("code", fields),
        "code_bytecode": build.at(CODE, v11="co_code_adaptive"),
        "bytecode_copies_items": build.if_free_threaded(build.at("_PyCodeArray", v14="entries")),
        "line_format": build.since(v8="0", v10="1", v11="2"),
    }


def gc_fields(build: Build) -> dict[str, str]:
    # The counts give the generation away only in the generational collector.
    generational = not build.free_threaded and not (build.minor == 14 and build.micro < 5)
    fields = {
        "gc_collecting": build.at(GC, v8="collecting"),
        "gc_callbacks": build.at(GC, v8="callbacks"),
        "gc_frame": build.at(GC, v15="frame"),
    }
    for index, name in enumerate(["young", "middle", "old"]):
        if index:
            count = build.at(GC, v8=f"generations[{index}].count")
            fields[f"gc_{name}_count"] = count if generational else ABSENT
        fields[f"gc_{name}_collections"] = build.at(
            GC, v8=f"generation_stats[{index}].collections", v15=ABSENT
        )
    has_sequence = (build.minor, build.micro) >= (15, 1)
    fields["gc_stats_pointer"] = build.at(GC, v15="generation_stats") if has_sequence else ABSENT
    sequence = build.at("struct gc_stats", v15="update_seq") if has_sequence else ABSENT
    return {**with_read_size("gc", fields), "stats_sequence": sequence}


def walker_fields(build: Build) -> dict[str, str]:
    kind_shift = (
        "({ PyASCIIObject s; unsigned bits; memset(&s, 0, sizeof(s)); s.state.kind = 1;"
        " memcpy(&bits, &s.state, sizeof(bits)); __builtin_ctz(bits); })"
    )
    return {
        "runtime_interpreters": build.at(RUNTIME, v8="interpreters.head"),
        "runtime_gc": build.at(RUNTIME, v8="gc", v9=ABSENT),
        "runtime_gil": build.at(RUNTIME, v8="ceval.gil", v12=ABSENT),
        "interp_next": build.at(INTERP, v8="next"),
        "interp_threads": build.at(INTERP, v8="tstate_head", v11="threads.head"),
        "interp_serial": build.at(INTERP, v8="id"),
        "interp_last_state_serial": build.at(
            INTERP, v8="tstate_next_unique_id", v11="threads.next_unique_id"
        ),
        "interp_sys_dict": build.at(INTERP, v8="sysdict"),
        "interp_gc": build.at(INTERP, v9="gc"),
        "interp_gil_pointer": build.at(INTERP, v12="ceval.gil"),
        "interp_world_stopper": build.if_free_threaded(
            build.at(INTERP, v13="stoptheworld.requester")
        ),
        **thread_fields(build),
        **frame_fields(build),
        **code_fields(build),
        "object_type": build.at("PyObject", v8="ob_type"),
        "object_item_cnt": build.at("PyVarObject", v8="ob_size"),
        "tuple_items": build.at("PyTupleObject", v8="ob_item"),
        "list_items": build.at("PyListObject", v8="ob_item"),
        "function_code": build.at("PyFunctionObject", v8="func_code"),
        "method_function": build.at("PyMethodObject", v8="im_func"),
        "bytes_data": build.at("PyBytesObject", v8="ob_sval"),
        "str_length": build.at("PyASCIIObject", v8="length"),
        "str_state": build.at("PyASCIIObject", v8="state"),
        "str_ascii_data": "sizeof(PyASCIIObject)",
        "str_compact_data": "sizeof(PyCompactUnicodeObject)",
        "str_kind_shift": kind_shift,
        **gc_fields(build),
        "gil_holder": build.at(GIL, v8="last_holder"),
        "gil_locked": build.at(GIL, v8="locked"),
        "gil_switch_cnt": build.at(GIL, v8="switch_number"),
        "gil_sz": f"sizeof({GIL})",
    }


def object_fields(build: Build) -> dict[str, str]:
    # No installed header has a dict's keys or a module before 3.11: those numbers are literal.
    return {
        "interp_modules": build.at(INTERP, v8="modules", v12="imports.modules"),
        # 3.13 has no switch to read, only the code that its JIT has compiled.
        "interp_jit": build.at(INTERP, v13="executor_list_head", v14="jit"),
        "interp_jit_sz": build.since(v8="0", v13="sizeof(void *)", v14="sizeof(bool)"),
        "interp_sz": build.since(v13=f"sizeof({INTERP})"),
        "debug_interp_sz": build.at("_Py_DebugOffsets", v13="interpreter_state.size"),
        "code_basic_sz": build.since(
            v8=f"sizeof({CODE})", v11=f"offsetof({CODE}, co_code_adaptive)"
        ),
        "code_local_kinds": build.at(CODE, v11="co_localspluskinds"),
        "code_cell_names": build.at(CODE, v8="co_cellvars", v11=ABSENT),
        "code_free_names": build.at(CODE, v8="co_freevars", v11=ABSENT),
        "function_qualified_name": build.at("PyFunctionObject", v8="func_qualname"),
        "gil_enabled": build.if_free_threaded(build.at(GIL, v13="enabled")),
        "module_dict": build.since(v8="sizeof(PyObject)", v11="offsetof(PyModuleObject, md_dict)"),
        "dict_keys": build.at("PyDictObject", v8="ma_keys"),
        "dict_values": build.at("PyDictObject", v8="ma_values"),
        "keys_slot_cnt": build.since(v8="8", v11=ABSENT),
        "keys_log2_index_sz": build.at(KEYS, v11="dk_log2_index_bytes"),
        "keys_kind": build.at(KEYS, v11="dk_kind"),
        "keys_entry_cnt": build.since(v8="32", v11=f"offsetof({KEYS}, dk_nentries)"),
        "keys_indexes": build.since(v8="40", v11=f"offsetof({KEYS}, dk_indices)"),
        "values_items": build.since(v8="0", v11="offsetof(PyDictValues, values)"),
        "values_valid": build.at("PyDictValues", v13="valid"),
        "type_basic_sz": build.at("PyTypeObject", v8="tp_basicsize"),
        "type_flags": build.at("PyTypeObject", v8="tp_flags"),
        "type_dict_offset": build.at("PyTypeObject", v8="tp_dictoffset"),
        "type_shared_keys": build.at("PyHeapTypeObject", v8="ht_cached_keys"),
        "type_members": build.at("PyTypeObject", v8="tp_members"),
        "managed_dict_flag": build.since(v8="0", v11="Py_TPFLAGS_MANAGED_DICT"),
        "inline_values_flag": build.since(v8="0", v13="Py_TPFLAGS_INLINE_VALUES"),
        "managed_dict_before": build.since(
            v8="0", v11="3 * sizeof(void *)", v13="-MANAGED_DICT_OFFSET"
        ),
        "managed_values_before": build.since(v8="0", v11="4 * sizeof(void *)", v12="0"),
        "type_vectorcall_offset": build.at("PyTypeObject", v8="tp_vectorcall_offset"),
        "builtin_method": build.at("PyCFunctionObject", v8="m_ml"),
        "builtin_self": build.at("PyCFunctionObject", v8="m_self"),
        "builtin_module": build.at("PyCFunctionObject", v8="m_module"),
        "descriptor_method": build.at("PyMethodDescrObject", v8="d_method"),
        "frame_object_frame": build.at("PyFrameObject", v11="f_frame", v12=ABSENT),
        "thread_profile_function": build.at(THREAD, v8="c_profilefunc", v12=ABSENT),
        # A free-threaded code object's pointer to its bytecode changes, so none is remembered.
        "debug_code_generation": ABSENT
        if build.free_threaded
        else build.at("_Py_DebugOffsets", v14="interpreter_state.code_object_generation"),
        "debug_main_thread": build.at("_Py_DebugOffsets", v14="interpreter_state.threads_main"),
        "debug_remote_support": build.at("_Py_DebugOffsets", v14="debugger_support"),
    }


def task_fields(build: Build) -> dict[str, str]:
    frame, thread = frame_struct(build), "_PyThreadStateImpl"
    return {
        "object_sz": "sizeof(PyObject)",
        "type_name": build.at("PyTypeObject", v8="tp_name"),
        "type_base": build.at("PyTypeObject", v8="tp_base"),
        "set_used": build.at("PySetObject", v8="used"),
        "set_mask": build.at("PySetObject", v8="mask"),
        "set_table": build.at("PySetObject", v8="table"),
        "weakref_object": build.at("PyWeakReference", v8="wr_object"),
        "function_closure": build.at("PyFunctionObject", v8="func_closure"),
        "method_self": build.at("PyMethodObject", v8="im_self"),
        "cell_value": build.at("PyCellObject", v8="ob_ref"),
        "generator_frame_pointer": build.at("PyGenObject", v8="gi_frame", v11=ABSENT),
        "generator_frame": build.at("PyGenObject", v11="gi_iframe"),
        "generator_state": build.at("PyGenObject", v11="gi_frame_state"),
        "frame_state": build.at(frame, v10="f_state", v11=ABSENT),
        "state_created": build.since(v8="0", v10="FRAME_CREATED"),
        "state_executing": build.since(v8="0", v10="FRAME_EXECUTING"),
        "state_yielded": build.since(v8="0", v10="FRAME_SUSPENDED"),
        "frame_locals": build.at(frame, v8="f_localsplus", v11="localsplus"),
        "frame_stack_end": build.at(frame, v8="f_stacktop", v10=ABSENT, v14="stackpointer"),
        "frame_stack_start": build.at(frame, v10="f_valuestack", v11=ABSENT),
        "frame_stack_cnt": build.at(frame, v10="f_stackdepth", v11="stacktop", v14=ABSENT),
        "awaited_depth": build.since(v8="1", v15="2"),
        "opcode_yield_from": build.since(v8="YIELD_FROM", v11=ABSENT),
        "thread_dict": build.at(THREAD, v8="dict"),
        "thread_context_version": build.at(THREAD, v8="context_ver"),
        "thread_running_loop": build.at(thread, v13="asyncio_running_loop"),
        "thread_running_task": build.at(thread, v14="asyncio_running_task"),
        "thread_tasks": build.at(thread, v14="asyncio_tasks_head"),
        "interp_tasks": build.at(INTERP, v14="asyncio_tasks_head"),
    }


def debug_checks(build: Build) -> dict[str, str]:
    """Members of _Py_DebugOffsets, and the value that each has in a matching interpreter."""
    if build.minor < 13:
        return {}
    walker, objects = walker_fields(build), object_fields(build)
    return {
        "runtime_state.interpreters_head": walker["runtime_interpreters"],
        "interpreter_state.next": walker["interp_next"],
        "interpreter_state.threads_head": walker["interp_threads"],
        "interpreter_state.gc": walker["interp_gc"],
        "interpreter_state.imports_modules": objects["interp_modules"],
        "interpreter_state.sysdict": walker["interp_sys_dict"],
        "interpreter_state.ceval_gil": walker["interp_gil_pointer"],
        "thread_state.next": walker["thread_next"],
        "thread_state.interp": walker["thread_interp"],
        "thread_state.current_frame": walker["thread_frame"],
        "thread_state.thread_id": walker["thread_ident"],
        "thread_state.datastack_chunk": walker["thread_chunk"],
        "interpreter_frame.previous": walker["frame_previous"],
        "interpreter_frame.executable": walker["frame_code"],
        "interpreter_frame.instr_ptr": walker["frame_instruction"],
        "interpreter_frame.owner": walker["frame_owner"],
        "code_object.filename": walker["code_filename"],
        "code_object.qualname": walker["code_name"],
        "code_object.linetable": walker["code_line_table"],
        "code_object.firstlineno": walker["code_first_line"],
        "code_object.localsplusnames": walker["code_local_names"],
        "code_object.co_code_adaptive": walker["code_bytecode"],
        "pyobject.ob_type": walker["object_type"],
        "tuple_object.ob_item": walker["tuple_items"],
        "bytes_object.ob_sval": walker["bytes_data"],
        "unicode_object.state": walker["str_state"],
        "unicode_object.asciiobject_size": walker["str_ascii_data"],
        "gc.collecting": walker["gc_collecting"],
    }
