/* Machines that lack what an H100 has. The model poses as each. */
#include "test.h"

constexpr size_t MIB = (size_t)1 << 20;

static const model_controls *pose(int device, CUdevice_attribute attribute, int value) {
    need_model()->set_attribute(device, attribute, value);
    return need_model();
}

static const model_controls *pose_without_pools(void) {
    pose(0, CU_DEVICE_ATTRIBUTE_HOST_NUMA_MEMORY_POOLS_SUPPORTED, 0);
    return pose(0, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 0);
}

static bool is_pooled(const void *address) {
    CUmemoryPool pool = nullptr;
    CU(cuPointerGetAttribute, &pool, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, (CUdeviceptr)address);
    return pool;
}

static void *address_of(const cupact_buffer *buffer) {
    return cupact_buffer_array(buffer)->address;
}

/* Both devices write to it, and then it is freed. */
static void check_pinned_memory(bool pooled) {
    cupact_buffer *buffer = nullptr;
    OK(cupact_buffer_create(0, CUPACT_MEMORY_PINNED, sizeof(int), &buffer));
    int *word = address_of(buffer);
    CHECK(is_pooled(word) == pooled);
    for (int device = 0; device < 2; device++) {
        cupact_stream *stream = nullptr;
        OK(cupact_stream_create(device, 0, &stream));
        OK(LAUNCH(suite_kernel("store"), stream, cupact_arg_buffer(buffer),
                  cupact_arg_int(device + 7)));
        OK(cupact_stream_synchronize(stream));
        CHECK(*word == device + 7);
    }
    cupact_release(buffer);
    OK(cupact_trim());
    CHECK(need_model()->live(MODEL_ALLOCATIONS) == 0);
}

TEST(pinned_memory_is_on_the_node_near_its_device) {
    pose(0, CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID, 3);
    pose(1, CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID, 3); /* So there is no node 0. */
    check_pinned_memory(true);
}

TEST(pinned_memory_is_pooled_without_numa) {
    pose(0, CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID, -1);
    check_pinned_memory(true);
}

TEST(pinned_memory_is_pooled_before_the_driver_has_the_attribute) {
    need_model()->set_version(12060);
    check_pinned_memory(true);
}

TEST(pinned_memory_works_where_an_old_driver_refuses_a_host_pool) {
    need_model()->set_version(12040);
    need_model()->fail("cuMemPoolCreate", 0, 1, CUDA_ERROR_INVALID_VALUE);
    check_pinned_memory(false);
}

TEST(pinned_memory_works_without_host_pools) {
    pose(0, CU_DEVICE_ATTRIBUTE_HOST_NUMA_MEMORY_POOLS_SUPPORTED, 0);
    check_pinned_memory(false);
    CHECK(is_pooled(address_of(new_buffer(4))));
}

TEST(pinned_memory_works_where_another_device_has_no_host_pools) {
    pose(1, CU_DEVICE_ATTRIBUTE_HOST_NUMA_MEMORY_POOLS_SUPPORTED, 0);
    check_pinned_memory(false);
}

TEST(pinned_memory_works_where_a_device_refuses_access) {
    need_model()->fail("cuMemPoolSetAccess", 1, 1, CUDA_ERROR_INVALID_DEVICE);
    check_pinned_memory(false);
}

TEST(a_passing_failure_does_not_end_pooling) {
    cupact_buffer *buffer = nullptr;
    need_model()->fail("cuMemPoolCreate", 0, 1, CUDA_ERROR_UNKNOWN);
    REFUSED(cupact_buffer_create(0, CUPACT_MEMORY_PINNED, 4, &buffer), DRIVER, "cuMemPoolCreate");
    check_pinned_memory(true);
}

TEST(without_pools_a_dropped_buffer_is_reused_and_stalls_nothing) {
    const model_controls *model = pose_without_pools();
    check_pinned_memory(false);
    cupact_stream *stream = new_stream();
    latch *gate = hold(new_stream());
    for (int i = 0; i < 200; i++) {
        cupact_buffer *buffer = nullptr;
        OK(cupact_buffer_create(0, i % 2 ? CUPACT_MEMORY_PINNED : CUPACT_MEMORY_DEVICE, MIB + 1 + i,
                                &buffer));
        CHECK(!is_pooled(address_of(buffer)));
        OK(cupact_fill(stream, cupact_buffer_array(buffer), i, 1));
        OK(cupact_stream_synchronize(stream));
        cupact_release(buffer);
        OK(cupact_drain());
    }
    open_latch(gate);
    CHECK(model->live(MODEL_ALLOCATIONS) == 3);
    OK(cupact_trim());
    CHECK(model->live(MODEL_ALLOCATIONS) == 1);
}

TEST(without_pools_memory_in_use_is_not_reused) {
    pose_without_pools();
    cupact_stream *stream = new_stream();
    latch *gate = hold(stream);
    cupact_buffer *busy = new_buffer(4);
    void *address = address_of(busy);
    OK(cupact_fill(stream, cupact_buffer_array(busy), 1, 4));
    cupact_release(busy);
    OK(cupact_drain());
    CHECK(address_of(new_buffer(4)) != address);
    open_latch(gate);
}

TEST(without_pools_the_cache_is_bounded) {
    const model_controls *model = pose_without_pools();
    for (size_t bytes = 100 * MIB; bytes < 200 * MIB; bytes += 4 * MIB) {
        cupact_release(new_buffer(bytes));
        OK(cupact_drain());
        CHECK(model->live(MODEL_ALLOCATIONS) <= 3);
    }
    cupact_release(new_buffer(300 * MIB));
    OK(cupact_drain());
    model->fail("cuMemFree", 0, 1, CUDA_ERROR_UNKNOWN);
    REFUSED(cupact_device_synchronize(0), DRIVER, "cuMemFree");
    OK(cupact_device_synchronize(0));
    CHECK(model->live(MODEL_ALLOCATIONS) == 0);
}

TEST(without_pools_an_allocation_gets_the_cached_memory) {
    pose_without_pools()->set_memory(64 * MIB);
    for (size_t bytes = 40 * MIB; bytes <= 64 * MIB; bytes += 4 * MIB)
        cupact_release(new_buffer(bytes));
}

/* Each result in cuda.h follows its comment, which says whether the process can go on. */
TEST(the_faults_are_those_of_cuda_h) {
    static const char others[] =
        "ECC_UNCORRECTABLE NVLINK_UNCORRECTABLE CONTEXT_IS_DESTROYED ASSERT";
    const model_controls *model = need_model();
    FILE *header = fopen(CUDA_HEADER, "r");
    CHECK(header);
    char line[1000], name[100];
    test_subject = name;
    bool is_fatal = false;
    int faults = 0;
    while (fgets(line, sizeof line, header)) {
        is_fatal = !strstr(line, "/**") && (is_fatal || strstr(line, "relaunched"));
        int before_code = 0;
        if (sscanf(line, " CUDA_ERROR_%99s = %n", name, &before_code) != 1 || !before_code)
            continue;
        model->fail("cuStreamSynchronize", 0, 1, strtol(line + before_code, nullptr, 10));
        CHECK(cupact_stream_synchronize(nullptr) != CUPACT_OK);
        bool is_fault = strstr(cupact_error_message(), "the GPU has faulted");
        CHECK(is_fault == (is_fatal || strstr(others, name)));
        faults += is_fault;
    }
    CHECK(fclose(header) == 0 && faults > 10);
}
