/* Stream capture. Each refusal here also breaks the captures that it is about. */
#pragma once

#include "objects.h"

/* For a "potentially unsafe" call, by the thread's capture mode and the open captures. */
void refuse_if_unsafe();
void refuse_capture_of(const Stream &stream);
void refuse_captures_in(const Context &context);
void refuse_legacy_beside_capture(const Context &context);
void refuse_captured(const Event &event);
void refuse_broken_capture(const Stream &stream);

void capture_work(Stream &stream, const Ref<const Work> &work);
void capture_wait(const Ref<Stream> &stream, const Event &event);
/* For a stream that is being destroyed. */
void leave_capture(Stream &stream);
