#include "test.h"

TEST(copies_and_fills_move_the_right_bytes) {
    cupact_stream *stream = new_stream();
    cupact_array whole = *cupact_buffer_array(new_buffer(12));
    char text[13] = "abcdefghijkl";
    cupact_array host = cupact_host_array(text, 12);
    OK(cupact_copy(stream, &whole, &host));
    cupact_array part = whole;
    for (size_t size = 4; size > 0; size /= 2) {
        part.address = (char *)whole.address + (size == 4 ? 4 : size == 2 ? 8 : 11);
        part.bytes = size;
        OK(cupact_fill(stream, &part, 0x34333231U >> (32 - 8 * size), size));
    }
    OK(cupact_copy(stream, &host, &whole));
    CHECK(strcmp(text, "abcd123434k4") == 0);

    REFUSED(cupact_copy(stream, &part, &whole), INVALID, "has 1 bytes, but its source 12");
    REFUSED(cupact_fill(stream, &part, 0, 2), INVALID, "multiples of 2");
    REFUSED(cupact_fill(stream, &whole, 256, 1), RANGE, "does not fit");
    REFUSED(cupact_fill(stream, &whole, 0, 8), INVALID, "not 8");
    REFUSED(cupact_fill(stream, &host, 0, 1), INVALID, "not pinned");
    whole.has_gaps = whole.strided = true;
    REFUSED(cupact_copy(stream, &host, &whole), INVALID, "source: expected a contiguous array");
}

TEST(an_empty_buffer_works) {
    const cupact_array *empty = cupact_buffer_array(new_buffer(0));
    OK(cupact_fill(nullptr, empty, 0, 1));
    OK(cupact_copy(nullptr, empty, empty));
    CHECK(empty->bytes == 0);
}

TEST(an_address_can_be_located) {
    int local = 0;
    void *addresses[] = {[CUPACT_MEMORY_DEVICE] = cupact_buffer_array(new_buffer(4))->address,
                         [CUPACT_MEMORY_PINNED] = pinned(4),
                         [CUPACT_MEMORY_PAGEABLE] = &local};
    for (cupact_memory memory = 0; memory < COUNT(addresses); memory++) {
        cupact_array array = {
            .address = addresses[memory], .bytes = 4, .memory = (memory + 1) % 3, .device = 9};
        OK(cupact_array_locate(&array));
        CHECK(array.memory == memory && array.device == 0);
    }
}

TEST(a_buffer_made_of_another_keeps_it) {
    atomic_int releases = 0;
    cupact_array array = owned_array(pinned(4), &releases);
    cupact_buffer *inner = nullptr, *outer = nullptr;
    OK(cupact_buffer_adopt(&array, &inner));
    OK(cupact_buffer_adopt(cupact_buffer_array(inner), &outer));
    OK(cupact_close(inner));
    REFUSED(cupact_fill(nullptr, cupact_buffer_array(inner), 0, 1), CLOSED, "buffer is closed");
    OK(cupact_drain());
    CHECK(releases == 0);
    cupact_release(outer);
    OK(cupact_drain());
    CHECK(releases == 1);
}

TEST(an_impossible_size_is_refused_without_a_wait) {
    cupact_buffer *buffer = nullptr;
    latch *gate = hold(new_stream());
    REFUSED(cupact_buffer_create(0, CUPACT_MEMORY_DEVICE, SIZE_MAX, &buffer), NO_MEMORY,
            "out of memory");
    REFUSED(cupact_buffer_create(0, CUPACT_MEMORY_PINNED, SIZE_MAX, &buffer), NO_MEMORY,
            "out of memory");
    REFUSED(cupact_buffer_create(0, CUPACT_MEMORY_PAGEABLE, 1, &buffer), INVALID,
            "device or pinned");
    open_latch(gate);
}

TEST(an_allocation_gets_the_memory_that_cleanup_still_owes) {
    need_model()->set_memory(64 << 20);
    cupact_stream *stream = new_stream();
    cupact_buffer *buffer = nullptr;
    for (int i = 0; i < 20; i++) {
        cupact_release(buffer);
        buffer = new_buffer(40 << 20);
        OK(cupact_fill(stream, cupact_buffer_array(buffer), i, 1));
    }
    REFUSED(cupact_buffer_create(0, CUPACT_MEMORY_DEVICE, 40 << 20, &buffer), NO_MEMORY,
            "allocating 41943040 bytes");
    CHECK(cupact_error_driver_code() == CUDA_ERROR_OUT_OF_MEMORY);
}
