#include "test.h"

static const char *const images[] = {CPP_KERNELS ".ptx", CPP_KERNELS ".cubin",
                                     CPP_KERNELS ".fatbin"};
static cupact_library *library;
static cupact_kernel *kernel;

static bool load_image(size_t index) {
    if (index < COUNT(images))
        OK(cupact_library_load_file(images[index], &library));
    return index < COUNT(images);
}
#define FOR_EACH_IMAGE for (size_t image = 0; load_image(image); image++)

static cupact_status look_up(const char *name, const char *signature) {
    cupact_release(kernel);
    kernel = nullptr;
    test_subject = signature ? signature : name;
    return cupact_library_kernel(library, name, signature, &kernel);
}

/* A graph checks arguments as a launch does, and the model needs no body for it. */
static cupact_status add_node(const cupact_arg *args, size_t count) {
    cupact_graph *graph = nullptr;
    OK(cupact_graph_create(0, &graph));
    cupact_work work = {.kind = CUPACT_WORK_KERNEL,
                        .kernel = kernel,
                        .config = &one_thread,
                        .args = args,
                        .count = count};
    return cupact_graph_add(graph, &work, nullptr, 0, &(cupact_node){});
}

TEST(a_name_is_found_as_people_type_it) {
    static const char *const found[][3] = {
        {"ns::rms<float>", nullptr, "_ZN2ns3rmsIfE"},
        {" ::ns :: rms < float >\r\n", nullptr, "_ZN2ns3rmsIfE"},
        {"&ns::rms<half>", nullptr, "rmsI6__halfE"},
        {"rms<nv_bfloat16>", nullptr, "rmsI13__nv_bfloat16E"},
        {"rms", "half*, const half*, float, int", "rmsI6__halfE"},
        {"void ns::rms<float>(float*, float const*, float, int)", nullptr, "rmsIfE"},
        {"tile<4,true,1>", nullptr, "ILi4ELb1ELj1E"},
        {"tile<-4, 1, 1u>", nullptr, "ILin4ELb1ELj1E"},
        {"tile<4, false, 0x10>", nullptr, "ILi4ELb0ELj16E"},
        {"tagged<'a', (Mode)1>", nullptr, "tagged"},
        {"tagged<97, 1>", "", "tagged"},
        {"hidden", nullptr, "_GLOBAL__N"},
        {"ns::hidden", nullptr, "_GLOBAL__N"},
        {"ns::(anonymous namespace)::hidden", nullptr, "_GLOBAL__N"},
        {"local", nullptr, "_Z5localPi"},
        {"twin", nullptr, "_Z4twinPi"},
        {"ns::twin", nullptr, "_ZN2ns4twinEPf"},
        {"typed<uint32_t>", nullptr, "typedIjE"},
        {"typed<long>", nullptr, "typedIlE"},
        {"typed<long long>", "int64_t", "typedIxE"},
        {"typed<const float*>", nullptr, "typedIPKfE"},
        {"typed<const struct Pair*>", nullptr, "typedIPK4PairE"},
        {"typed<Pair*>", nullptr, "typedIP4PairE"},
        {"scale", "int* out, float by", "_Z5scalePif"},
        {"scale", "void* out, int by", "_Z5scalePii"},
        {"scale", "int* out, Other by", "_Z5scalePi5Other"},
        {"scale(int *out, Pair)", nullptr, "_Z5scalePi4Pair"},
        {"odd<int, 3>", nullptr, "odd"},
        {"plain ", nullptr, "plain"},
    };
    FOR_EACH_IMAGE {
        for (size_t i = 0; i < COUNT(found); i++) {
            OK(look_up(found[i][0], found[i][1]));
            CHECK(strstr(cupact_kernel_name(kernel), found[i][2]));
        }
    }
}

TEST(a_name_that_fits_no_kernel_or_several_lists_them) {
    FOR_EACH_IMAGE {
        REFUSED(look_up("scale", nullptr), INVALID,
                "4 kernels are named 'scale'; give a signature");
        CHECK(strstr(cupact_error_message(), "scale(int*, float), scale(int*, int)"));
        REFUSED(look_up("scale", "float*, int"), INVALID, "none has that signature: scale(");
        REFUSED(look_up("tile", "int*"), INVALID, "ns::tile<4, false, 16u>(int*)");
        REFUSED(look_up("typed<int64_t>", nullptr), INVALID, "typed<long>(long), typed<long long>");
        REFUSED(look_up("twin", "float*"), INVALID, "compiled with 'int*'");
        REFUSED(look_up("scale", "int*,,"), INVALID, "the signature of scale: parameter 2");
        REFUSED(look_up("ns::rms<double>", nullptr), NOT_FOUND, "the nearest: ns::rms<");
        REFUSED(look_up("ns::rsm<float>", nullptr), NOT_FOUND, "the nearest: ns::rms<");
        REFUSED(look_up("tile<4>", nullptr), NOT_FOUND, "the nearest: ns::tile<");
        REFUSED(look_up("s::rms<float>", nullptr), NOT_FOUND, "the nearest: ns::rms<float>");
        REFUSED(look_up("twin(double*)", nullptr), NOT_FOUND, "twin(int*)");
        REFUSED(look_up("_Z5lcoalPi", nullptr), NOT_FOUND, "the nearest: local(int*)");
        REFUSED(look_up("float", nullptr), NOT_FOUND, "'float'");
        REFUSED(look_up("", nullptr), NOT_FOUND, "no kernel is named ''");
        REFUSED(look_up("r\xC3\xA9", nullptr), NOT_FOUND, "no kernel is named");
    }
}

TEST(the_mangled_name_supplies_the_signature) {
    cupact_array halves = {
        .address = pinned(8), .bytes = 8, .type = CUPACT_FLOAT16, .memory = CUPACT_MEMORY_PINNED};
    cupact_array fixed = halves, floats = halves;
    fixed.read_only = true;
    floats.type = CUPACT_FLOAT32;
    cupact_arg y = cupact_arg_array(&halves), x = cupact_arg_array(&fixed), one = cupact_arg_int(1);
    cupact_arg word = cupact_arg_scalar(CUPACT_INT32, &(int){1});
    FOR_EACH_IMAGE {
        OK(look_up("rms<half>", nullptr));
        CHECK(strcmp(cupact_kernel_parameters(kernel, &(size_t){})[1].text, "__half const*") == 0);
        OK(add_node(ARGS(y, x, one, one)));
        REFUSED(add_node(ARGS(x, x, one, one)), INVALID, "read-only");
        REFUSED(add_node(ARGS(cupact_arg_array(&floats), x, one, one)), TYPE, "array of float16");
        REFUSED(add_node(ARGS(y, x, one, cupact_arg_real(1))), TYPE, "argument 4 (int)");

        OK(look_up("rms<half>", "template <class T> void rms(T* y, const T* x, float a, int n)"));
        REFUSED(add_node(ARGS(cupact_arg_array(&floats), x, one, one)), TYPE, "(T* y)");
        OK(look_up("rms<half>", "void*, const void*, float, int"));
        OK(add_node(ARGS(cupact_arg_array(&floats), x, one, one)));

        OK(look_up("odd", nullptr));
        cupact_arg box = cupact_arg_bytes("", 1), function = cupact_arg_address(nullptr);
        OK(add_node(ARGS(word, word, box, function, one)));
        REFUSED(add_node(ARGS(word, one, box, function, one)), TYPE,
                "(Mode): expected a value of 4");
        OK(look_up("namesake", nullptr));
        OK(add_node(ARGS(cupact_arg_bytes("12345678", 8))));
        OK(look_up("f", nullptr));
        REFUSED(add_node(ARGS(one)), TYPE, "no signature");
    }
}

TEST(a_signature_must_agree_with_the_mangled_name) {
    static const char *const wrong[][3] = {
        {"rms<half>", "nv_bfloat16* y, const nv_bfloat16* x, float a, int n",
         "parameter 1 (nv_bfloat16* y): the kernel was compiled with '__half*' there"},
        {"rms<half>", "half*, const half*, int n, float a", "parameter 3 (int n)"},
        {"rms<half>", "half*, const half*, float, unsigned", "with 'int'"},
        {"rms<half>", "const half*, const half*, float, int", "parameter 1"},
        {"rms<half>", "half2*, const half*, float, int", "parameter 1"},
        {"rms<half>", "half**, const half*, float, int", "parameter 1"},
        {"rms<half>", "size_t, const half*, float, int", "parameter 1"},
        {"typed<long>", "double", "with 'long'"},
        {"typed<long>", "void*", "with 'long'"},
        {"typed<Pair*>", "struct Pair", "with 'Pair*'"},
    };
    static const char *const right[][2] = {
        {"rms<half>", "at::Half* __restrict__ y, half* x, const float a, int32_t n"},
        {"aliased", "CUdeviceptr, cuFloatComplex, uint8_t*, float**, int*"},
        {"aliased", "uint64_t, float2, int8_t*, void*, struct Pair*"},
        {"aliased", "index_t, struct Z, char*, T*, void*"},
        {"odd", "float, enum Mode m, Box<int, (3 > 2)> box, void* function, size_t"},
        {"typed<Pair*>", "Pair* pairs"},
        {"namesake", "double"},
    };
    FOR_EACH_IMAGE {
        for (size_t i = 0; i < COUNT(wrong); i++)
            REFUSED(look_up(wrong[i][0], wrong[i][1]), INVALID, wrong[i][2]);
        for (size_t i = 0; i < COUNT(right); i++)
            OK(look_up(right[i][0], right[i][1]));
        REFUSED(look_up("_Z4twinPi", "float*"), INVALID, "the signature of twin(int*): ");
    }
}

TEST(a_signature_must_agree_with_the_ptx) {
    load_image(0);
    OK(look_up("plain", "float*, float, int, double, long"));
    OK(look_up("plain", "size_t, struct Word, unsigned, Real, void*"));
    REFUSED(look_up("plain", "float*, int n, float a, double, long"), INVALID,
            "parameter 2 (int n): the kernel's PTX declares a floating-point number");
    REFUSED(look_up("plain", "float*, float, float, double, long"), INVALID, "declares an integer");
    REFUSED(look_up("plain", "float*, float, int, void*, long"), INVALID, "parameter 4");
    REFUSED(look_up("plain", "double, float, int, double, long"), INVALID, "parameter 1");
    REFUSED(look_up("odd", "int, enum Mode, Box box, void*, size_t"), INVALID, "PTX");
}

TEST(ptx_that_declares_only_bits_takes_any_type) {
    static const char text[] =
        ".version 8.0\n.target sm_75\n.address_size 64\n"
        "// .entry bits(.param .f32 a, .param .f64 b, .param .f32 c, .param .f32 d, .param .f64 "
        "e)\n"
        "/* .entry bits(.param .f32 a, .param .f64 b, .param .f32 c, .param .f32 d, .param .f64 e) "
        "*/"
        ".visible .entry bits(.param .b32 a, .param .b64 f64, /* , .f32 */ .param .u16 c,\n"
        "  .param .align 4 .u32 d[1], .param .u64 .ptr .global .align 1 e) { ret; }\n"
        ".entry bare { ret; }\n";
    OK(cupact_library_load(text, sizeof text, &library));
    OK(look_up("bits", "float, double, half, float, float*"));
    OK(look_up("bits", "int, int*, short, int, uint64_t"));
    REFUSED(look_up("bits", "int, int*, short, int, double"), INVALID, "parameter 5");
    OK(look_up("bare", ""));
}

TEST(an_adopted_kernel_has_the_types_of_its_name) {
    CUlibrary foreign = nullptr;
    CUkernel handle = nullptr;
    static char text[1 << 20];
    FILE *file = fopen(images[0], "rb");
    CHECK(file && fread(text, 1, sizeof text, file) > 0 && fclose(file) == 0);
    CU(cuInit, 0);
    CU(cuLibraryLoadData, &foreign, text, nullptr, nullptr, 0, nullptr, nullptr, 0);
    CU(cuLibraryGetKernel, &handle, foreign, "_Z5scalePif");
    REFUSED(cupact_kernel_adopt(handle, "int*, int", (cupact_owner){}, &kernel), INVALID,
            "'float'");
    OK(cupact_kernel_adopt(handle, nullptr, (cupact_owner){}, &kernel));
    OK(add_node(ARGS(cupact_arg_address(nullptr), cupact_arg_real(0.5))));
}

TEST(a_lookup_survives_running_out_of_memory) {
    load_image(0);
    OK(look_up("twin", nullptr));
    for (int skip = 0, failures = 1; failures; skip++) {
        cupact_library *again = nullptr;
        heap_fail(skip, 1);
        cupact_status status = cupact_library_load_file(images[0], &again);
        if (status == CUPACT_OK)
            status = look_up("rms", "half*, const half*, float, int");
        failures = heap_failures();
        heap_fail(0, 0);
        CHECK(status == CUPACT_OK || (failures && status == CUPACT_ERROR_NO_MEMORY));
        cupact_release(again);
    }
}

TEST(a_random_name_is_found_or_refused_and_leaks_nothing) {
    static const char *const pieces[] = {"ns", "::", "rms", "tile", "scale", "<",    "<",  ">",
                                         "(",  ")",  ",",   "4",    "-",     "'",    "*",  "float",
                                         "&",  " ",  "{",   "=",    "const", "true", "\"", "using"};
    load_image(0);
    OK(look_up("twin", nullptr));
    CHECK(look_up("", nullptr) != CUPACT_OK);
    long blocks = heap_blocks();
    int found = 0;
    for (int round = 0; round < 3000; round++) {
        char text[128] = "";
        char *end = round % 2 ? stpcpy(text, "local") : text;
        for (uint64_t left = random_below(8); left > 0; left--)
            end = stpcpy(end, pieces[random_below(COUNT(pieces))]);
        found += look_up(text, nullptr) == CUPACT_OK;
    }
    CHECK(look_up("", nullptr) != CUPACT_OK);
    CHECK(found > 0 && heap_blocks() == blocks);
}
