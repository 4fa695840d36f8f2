#pragma once

#include "core/call.h"
#include "core/stream_name.h"
#include "frameworks/loaded.h"

/* False only if the tensor's values are known to be neither lazily negated nor conjugated. */
bool py_torch_may_be_lazy(const py_loaded *torch, PyObject *tensor);
/* Looks for the places that the functions below read, in a tensor from PyTorch's CUDA allocator. */
void py_torch_learn_allocator(const py_loaded *torch, PyObject *tensor);
/* True only if the array is known to lie in memory that its tensor has from that allocator. */
bool py_torch_is_allocators(const py_loaded *torch, const py_array *slot);
/* Notes that a stream stays valid for good, although PyTorch did not make it. */
void py_torch_note_lasting(py_stream_name name);
/* For such an array, without the GIL: tells the allocator that PyTorch's current stream uses it.
 * False if it could not. */
bool py_torch_record_current_stream(const py_array *slot);
