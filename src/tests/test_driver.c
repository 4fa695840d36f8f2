/* Drivers that are old or refuse, and what other libraries do with the same driver. */
#include "operations.h"

TEST(an_old_driver_is_refused_by_its_version) {
    need_model()->set_version(12030);
    REFUSED(cupact_device_count(&(int){}), NO_DRIVER, "version 12.3, too old");
}

TEST(each_driver_result_has_its_status_and_its_advice) {
    static const struct {
        CUresult result;
        cupact_status status;
        const char *words;
    } rows[] = {
        {CUDA_ERROR_OUT_OF_MEMORY, CUPACT_ERROR_NO_MEMORY, "OUT_OF_MEMORY"},
        {CUDA_ERROR_NOT_SUPPORTED, CUPACT_ERROR_UNSUPPORTED, "NOT_SUPPORTED"},
        {CUDA_ERROR_NOT_PERMITTED, CUPACT_ERROR_HOST_FUNCTION, "a host function may not"},
        {CUDA_ERROR_STREAM_CAPTURE_MERGE, CUPACT_ERROR_CAPTURE, "CAPTURE_MERGE"},
        {CUDA_ERROR_LAUNCH_FAILED, CUPACT_ERROR_DRIVER, "the GPU has faulted"},
    };
    const model_controls *model = need_model();
    model->fail("cuInit", 0, 1, CUDA_ERROR_NOT_INITIALIZED);
    REFUSED(cupact_stream_synchronize(nullptr), NO_DRIVER, "forked after its parent used CUDA");
    for (size_t i = 0; i < COUNT(rows); i++) {
        model->fail("cuStreamSynchronize", 0, 1, rows[i].result);
        CHECK(cupact_stream_synchronize(nullptr) == rows[i].status);
        CHECK(cupact_error_driver_code() == (int)rows[i].result);
        CHECK(strstr(cupact_error_message(), test_subject = rows[i].words));
    }
}

/* As one with another library's allocation nodes cannot. */
TEST(a_graph_that_cannot_be_cloned_runs_and_updates_but_takes_no_edit) {
    const model_controls *model = need_model();
    set_up();
    model->fail("cuGraphClone", 0, -1, CUDA_ERROR_NOT_SUPPORTED);
    cupact_graph *graph = nullptr;
    cupact_executable *executable = nullptr;
    cupact_array word = owned_array(pinned(sizeof(int)), &releases);
    cupact_work add = KERNEL_WORK(the.kernel, cupact_arg_array(&word), cupact_arg_int(5));
    cupact_node node = 0;
    OK(cupact_graph_create(0, &graph));
    OK(cupact_graph_add(graph, &add, nullptr, 0, &node));
    OK(cupact_graph_instantiate(graph, &executable));
    OK(cupact_executable_update(executable, graph));
    REFUSED(cupact_executable_edit(executable, &node, &add, 1), NOT_FOUND, "only an update");

    cupact_release(graph);
    OK(cupact_executable_launch(executable, the.stream));
    OK(cupact_stream_synchronize(the.stream));
    OK(cupact_drain());
    CHECK(*(int *)word.address == 5 && releases == 0);
    cupact_release(executable);
    EVENTUALLY(releases == 1);
}

TEST(a_launch_whose_end_cannot_be_asked_for_is_kept_and_reported_once) {
    const model_controls *model = need_model();
    cupact_array word = owned_array(pinned(sizeof(int)), &releases);
    listen_for_errors();
    model->fail("cuEventQuery", 0, -1, CUDA_ERROR_UNKNOWN);
    OK(cupact_fill(nullptr, &word, 0, 4));
    EVENTUALLY(model->failures() > 2);
    CHECK(releases == 0 && heard.count == 1 && strstr(heard.message, "cuEventQuery"));
    model->fail(nullptr, 0, 0, CUDA_SUCCESS);
    EVENTUALLY(releases == 1);
}

TEST(the_legacy_stream_is_refused_while_it_would_break_a_capture) {
    cupact_array word = *cupact_buffer_array(new_buffer(4));
    CUcontext context = nullptr;
    CUstream blocking = nullptr;
    CU(cuDevicePrimaryCtxRetain, &context, 0);
    CU(cuCtxSetCurrent, context);
    CU(cuStreamCreate, &blocking, CU_STREAM_DEFAULT);
    cupact_stream *stream = nullptr;
    cupact_graph *graph = nullptr;
    OK(cupact_stream_adopt(blocking, 0, (cupact_owner){}, &stream));
    OK(cupact_capture_begin(stream, &graph));
    bool capturing = true;
    OK(cupact_stream_is_capturing(nullptr, &capturing));
    CHECK(!capturing);
    REFUSED(cupact_fill(nullptr, &word, 0, 4), CAPTURE, "name another stream");
    OK(cupact_capture_end(graph));
}

TEST(a_stream_of_a_private_context_is_refused) {
    need_model();
    CUcontext context = nullptr;
    CUstream handle = nullptr;
    CUresult (*create)(CUcontext *, unsigned, CUdevice) =
        dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxCreate_v2");
    CU(cuInit, 0);
    CHECK(create(&context, 0, 0) == CUDA_SUCCESS);
    CU(cuStreamCreate, &handle, CU_STREAM_NON_BLOCKING);
    REFUSED(cupact_stream_adopt(handle, 0, (cupact_owner){}, (void *)&the.made), UNSUPPORTED,
            "primary context");
}
