#include "test.h"

static int read_global_through(cupact_kernel *kernel) {
    int *out = pinned(sizeof *out);
    OK(LAUNCH(kernel, nullptr, cupact_arg_address(out)));
    OK(cupact_stream_synchronize(nullptr));
    return *out;
}

static int read_global(cupact_library *library) {
    cupact_kernel *kernel = nullptr;
    OK(cupact_library_kernel(library, "read_global", "int* out", &kernel));
    int value = read_global_through(kernel);
    cupact_release(kernel);
    return value;
}

TEST(each_kind_of_image_loads) {
    static const char *const paths[] = {SUITE_PTX, SUITE_CUBIN, SUITE_FATBIN};
    for (size_t i = 0; i < COUNT(paths); i++) {
        cupact_library *library = nullptr;
        test_subject = paths[i];
        OK(cupact_library_load_file(paths[i], &library));
        CHECK(read_global(library) == 42);
    }
}

static char image[1 << 20], changed[2 << 20];

static size_t read_image(const char *path) {
    test_subject = path;
    FILE *file = fopen(path, "rb");
    CHECK(file);
    size_t bytes = fread(image, 1, sizeof image, file);
    CHECK(feof(file) && fclose(file) == 0);
    return bytes;
}

TEST(a_binary_that_is_cut_short_or_saved_as_text_is_refused) {
    static const char *const paths[] = {SUITE_CUBIN, SUITE_FATBIN};
    for (size_t i = 0; i < COUNT(paths); i++) {
        cupact_library *library = nullptr;
        size_t bytes = read_image(paths[i]);
        for (size_t cut = 1; cut < bytes - 4; cut += 1 + cut / 8) {
            REFUSED(cupact_library_load(image, bytes - cut, &library), INVALID, "cut short");
            REFUSED(cupact_library_load(image, 3 + cut, &library), INVALID, "cut short");
        }
        char *end = changed;
        for (size_t at = 0; at < bytes; *end++ = image[at++])
            if (image[at] == '\n')
                *end++ = '\r';
        REFUSED(cupact_library_load(changed, end - changed, &library), INVALID, "become CRLF");
        OK(cupact_library_load(image, bytes + 8, &library)); /* Padding does no harm. */
    }
}

TEST(a_cubin_whose_tables_have_moved_is_refused) {
    cupact_library *library = nullptr;
    size_t bytes = read_image(SUITE_CUBIN);
    for (size_t added = 1; added <= 256; added++) {
        memcpy(changed, image, 1000);
        memcpy(changed + 1000 + added, image + 1000, bytes - 1000);
        REFUSED(cupact_library_load(changed, bytes + added, &library), INVALID, "the cubin is");
    }
    memset(image + bytes / 2, 0, bytes / 2); /* As after a download that stopped. */
    REFUSED(cupact_library_load(image, bytes, &library), INVALID, "damaged");
}

TEST(ptx_saved_on_windows_loads) {
    static char text[1 << 20] = "\xEF\xBB\xBF";
    char *end = text + strlen(text);
    for (const char *at = suite_ptx(); *at; *end++ = *at++)
        if (*at == '\n')
            *end++ = '\r';
    memset(end, 'x', 10); /* Past its end, where there is no terminator. */
    cupact_library *library = nullptr;
    OK(cupact_library_load(text, end - text, &library));
    CHECK(read_global(library) == 42);
}

TEST(a_bad_image_is_refused_with_its_cause) {
    static const char future[] =
        ".version 99.0\n.target sm_75\n.address_size 64\n.entry f() { ret; }";
    static const char source[] = "__global__ void f() {}";
    cupact_library *library = nullptr;
    REFUSED(cupact_library_load("", 0, &library), INVALID, "empty");
    REFUSED(cupact_library_load(source, sizeof source, &library), INVALID, "nvcc -ptx");
    REFUSED(cupact_library_load(future, sizeof future, &library), DRIVER, "PTX");
    REFUSED(cupact_library_load_file("/no/such.ptx", &library), NOT_FOUND,
            "reading /no/such.ptx: No such file");
    REFUSED(cupact_library_load_file("/", &library), INVALID, "Is a directory");
    REFUSED(cupact_library_load_file("/dev/null", &library), INVALID,
            "loading /dev/null: the image is empty");
    CHECK(!library);
}

TEST(kernels_are_listed_and_a_failed_lookup_shows_near_names) {
    size_t count = 0;
    const char *const *names = cupact_library_kernel_names(suite_library(), &count);
    CHECK(count > 20 && strcmp(names[0], "add") == 0);
    cupact_kernel *kernel = nullptr;
    REFUSED(cupact_library_kernel(suite_library(), "sapxy", nullptr, &kernel), NOT_FOUND,
            "the nearest: saxpy, ");
    REFUSED(cupact_library_kernel(suite_library(), "GEOMETRY", nullptr, &kernel), NOT_FOUND,
            "the nearest: report_geometry, ");
}

TEST(a_global_is_a_buffer_that_keeps_its_library) {
    cupact_buffer *global = nullptr;
    REFUSED(cupact_library_global(suite_library(), "absent", 0, &global), NOT_FOUND, "'absent'");
    OK(cupact_library_global(suite_library(), "suite_global", 0, &global));
    OK(cupact_fill(nullptr, cupact_buffer_array(global), 7, 4));
    CHECK(read_global(suite_library()) == 7);
    cupact_release(suite_library());
    OK(cupact_trim());
    int value = 0;
    cupact_array host = cupact_host_array(&value, sizeof value);
    OK(cupact_copy(nullptr, &host, cupact_buffer_array(global)));
    CHECK(value == 7);
}

TEST(dropped_code_is_unloaded_only_by_a_wait_for_each_device_that_ran_it) {
    const model_controls *model = need_model();
    cupact_stream *second = nullptr;
    OK(cupact_stream_create(1, 0, &second));
    cupact_kernel *nothing = suite_kernel("nothing");
    OK(cupact_launch(nothing, &one_thread, second, nullptr, 0));
    cupact_release(nothing);
    cupact_release(suite_library());
    OK(cupact_drain());
    OK(cupact_device_synchronize(0));
    CHECK(model->live(MODEL_LIBRARIES) == 1);
    OK(cupact_device_synchronize(1));
    CHECK(model->live(MODEL_LIBRARIES) == 0);
}

TEST(an_adopted_kernel_keeps_its_owner_until_code_is_unloaded) {
    CUcontext context = nullptr;
    CUlibrary library = nullptr;
    CUkernel handle = nullptr;
    CUfunction function = nullptr;
    CU(cuInit, 0);
    CU(cuDevicePrimaryCtxRetain, &context, 0);
    CU(cuCtxSetCurrent, context);
    CU(cuLibraryLoadData, &library, suite_ptx(), nullptr, nullptr, 0, nullptr, nullptr, 0);
    CU(cuLibraryGetKernel, &handle, library, "read_global");
    CU(cuKernelGetFunction, &function, handle);
    CU(cuCtxSetCurrent, nullptr);

    atomic_int releases = 0;
    cupact_kernel *kernels[2] = {};
    REFUSED(cupact_kernel_adopt(handle, "", counted(&releases), &kernels[0]), INVALID,
            "read_global");
    OK(cupact_kernel_adopt(handle, "int*", counted(&releases), &kernels[0]));
    OK(cupact_kernel_adopt_function(function, 0, "int*", counted(&releases), &kernels[1]));
    for (int i = 0; i < 2; i++) {
        CHECK(read_global_through(kernels[i]) == 42);
        cupact_release(kernels[i]);
    }
    OK(cupact_drain());
    CHECK(releases == 0);
    OK(cupact_trim());
    CHECK(releases == 2);
}
