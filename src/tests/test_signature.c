#include "test.h"

#define SAXPY "float* y, const float* x, float a, int n"

static cupact_status look_up(const char *name, const char *signature) {
    cupact_kernel *kernel = nullptr;
    test_subject = signature;
    cupact_status status = cupact_library_kernel(suite_library(), name, signature, &kernel);
    cupact_release(kernel);
    return status;
}

TEST(each_way_to_write_a_signature_means_the_same) {
    static const char *const spellings[] = {
        SAXPY,
        "float*,const float*,float,int",
        "  float *y ,\r\n\tfloat const * x,\r\n\r\n float a , signed n,\r\n",
        "\xEF\xBB\xBF"
        "float*\xC2\xA0y, const float* x, float a, int32_t n",
        "float* __restrict__ y, const float* const __restrict x, const float a, std::int32_t n",
        "float y[], const float x[16][2], float a = f(1, 2), int const signed n = 3",
        "float* y, // the result, in place\n /* in, only */ const float* x, float a, int n",
        "(" SAXPY ")",
        "extern \"C\" __global__ void __launch_bounds__(256, 2) saxpy(" SAXPY ") {",
        "using T = float; template <class T, int N = 2> __global__ void saxpy(T* y, const T* x, T "
        "a, int n);",
        "typedef const float* in; using real = float; using out = real*; const out y, in x, real "
        "a, enum size n",
        "[[maybe_unused]] float* y, const volatile float* x, \\\n __grid_constant__ const float a, "
        "::cuda::std::int32_t n",
    };
    float *y = pinned(2 * sizeof *y);
    cupact_array target = {
        .address = y, .bytes = 4, .type = CUPACT_FLOAT32, .memory = CUPACT_MEMORY_PINNED};
    cupact_array source = target;
    source.address = y + 1;
    source.read_only = true;
    y[1] = 3;
    for (size_t i = 0; i < COUNT(spellings); i++) {
        cupact_kernel *saxpy = nullptr;
        test_subject = spellings[i];
        OK(cupact_library_kernel(suite_library(), "saxpy", spellings[i], &saxpy));
        OK(LAUNCH(saxpy, nullptr, cupact_arg_array(&target), cupact_arg_array(&source),
                  cupact_arg_int(2), cupact_arg_int(1)));
        OK(cupact_stream_synchronize(nullptr));
        CHECK(y[0] == 6 * (i + 1));
        REFUSED(LAUNCH(saxpy, nullptr, cupact_arg_array(&source), cupact_arg_array(&source),
                       cupact_arg_int(2), cupact_arg_int(1)),
                INVALID, "read-only");
    }
}

TEST(of_several_declarations_the_kernels_own_is_taken) {
    static const char *const texts[] = {
        "void other(float* a, float b); void store(int* out, int value);",
        "void store(int* out, int value); void other(float* a, float b);",
        "void other(float* a, float b)\r\nvoid store(int* out, int value)\r\n",
        "using T = float; void other(T* a, T b); using T = int; void store(T* out, T value); "
        "using T = float;",
        "#include <stdint.h>\nusing namespace std;\nconstexpr int N = f(1, 2);\n"
        "struct S { void store(float*, float); };\nnamespace a { extern \"C\" {\n"
        "__device__ void other(float* a) { store(a, 1.0f); }\n"
        "__global__ void BOUNDS(32) store(int* out, int value) { other(0); } } }",
        "__global__ void __launch_bounds__(32) renamed(int* out, int value) { f(out); }",
    };
    for (size_t i = 0; i < COUNT(texts); i++) {
        cupact_kernel *store = nullptr;
        test_subject = texts[i];
        OK(cupact_library_kernel(suite_library(), "store", texts[i], &store));
        CHECK(strstr(cupact_kernel_parameters(store, &(size_t){})[1].text, " value"));
        REFUSED(LAUNCH(store, nullptr, cupact_arg_address(nullptr), cupact_arg_real(1)), TYPE,
                "integer");
    }
    REFUSED(look_up("store", "void a(int*, int); void b(int*, int);"), INVALID,
            "it has 2 declarations, and 0 are named 'store'");
    REFUSED(look_up("store", "void store(float*, int); void store(int*, int);"), INVALID,
            "2 are named");
    REFUSED(look_up("store", "(float*, int); (int*, int)"), INVALID, "2 declarations");
}

TEST(the_usual_names_of_each_type_are_known) {
    OK(look_up("nothing", " "));
    OK(look_up("nothing", "void"));
    OK(look_up("nothing", "void nothing(void)"));
    OK(look_up("echo_integers", "CUdeviceptr, bool, signed char, short int, int, long long int, "
                                "unsigned char, unsigned short, unsigned, size_t"));
    OK(look_up("echo_integers",
               "int**, _Bool, char, short, int, ptrdiff_t, uchar, ushort, uint, long unsigned"));
    OK(look_up("echo_half", "half2*, at::Half"));
    OK(look_up("echo_bfloat16", "double4_32a*, nv_bfloat16"));
    OK(look_up("echo_complex",
               "using T = double; void*, thrust::complex<float>, cuda::std::complex<T>"));
    OK(look_up("echo_vectors", "void*, longlong2, char1, ushort4, dim3"));
    OK(look_up("echo_padded", "struct ns::Box<int, A<2>>* out, char, ns::Padded<3> b, char"));
    OK(look_up("echo_over_aligned", "void*, char, const __align__(64) Block b, int"));
}

TEST(a_bad_signature_is_refused_with_its_cause) {
    static const char *const bad[][2] = {
        {"int* out", "it has 1 parameters, but the kernel has 2"},
        {"int* out, long value",
         "parameter 2 (long value): it takes 8 bytes, but the kernel's takes 4"},
        {"int* out, CUtensorMap map", "it takes 128 bytes"},
        {"int* out, itn value", "'itn' is no type"},
        {"int* out, float32 value", "'float32' is no type"},
        {"T* out, int value", "using T = float;"},
        {"int* out int value", "after parameter 1: expected ',', found 'int'"},
        {"int* out; int value", "found ';'"},
        {"int* out,, int value", "parameter 2: expected a type, found ','"},
        {"int* out, 4 value", "expected a type, found '4'"},
        {"int* out, float int", "expected a name"},
        {"int& out, int value", "reference"},
        {"int* out, void value", "cannot be void"},
        {"int* out, long double value", "no type that cupact can pass"},
        {"int* out, short long value", "no type that cupact can pass"},
        {"int* out, std::complex<int> value", "expected float or double"},
        {"int* out, std::complex<float value", "expected '>'"},
        {"void store(int* out, int value", "expected ',' or ')', but the text ends"},
        {"int* out, /* int value", "comment is not closed"},
        {"int\xE2\x88\x97 out, int value", "byte 4 (0xE2)"},
        {"using T float; T* out, int value", "expected '='"},
        {"using = float;", "the name of an alias"},
        {"using T = int, T* out, int value", "';' after the alias"},
    };
    for (size_t i = 0; i < COUNT(bad); i++) {
        REFUSED(look_up("store", bad[i][0]), INVALID, bad[i][1]);
        CHECK(strstr(cupact_error_message(), "the signature of store"));
    }
}

TEST(a_signature_has_stated_limits) {
    static char text[CUPACT_MAX_SIGNATURE_BYTES + 2];
    memset(text, ' ', CUPACT_MAX_SIGNATURE_BYTES);
    OK(look_up("nothing", text));
    memset(text, '(', CUPACT_MAX_SIGNATURE_BYTES);
    REFUSED(look_up("nothing", text), INVALID, "expected a type");
    text[CUPACT_MAX_SIGNATURE_BYTES] = ' ';
    REFUSED(look_up("nothing", text), INVALID, "longer than");
    char *end = text;
    for (int i = 0; i < 257; i++)
        end = stpcpy(end, "using T = int;");
    REFUSED(look_up("nothing", text), INVALID, "more than 256 aliases");
}

TEST(parameters_are_listed_with_the_drivers_layout) {
    cupact_kernel *kernel = nullptr;
    OK(cupact_library_kernel(suite_library(), "saxpy", "float*y,const  float *x,float,int n=2",
                             &kernel));
    size_t count = 0;
    const cupact_parameter *parameters = cupact_kernel_parameters(kernel, &count);
    CHECK(count == 4 && strcmp(cupact_kernel_name(kernel), "saxpy") == 0);
    CHECK(strcmp(parameters[1].text, "const float* x") == 0 &&
          strcmp(parameters[3].text, "int n") == 0);
    CHECK(parameters[3].offset == 20 && parameters[3].bytes == 4);
}

TEST(random_text_is_accepted_or_refused_and_leaks_nothing) {
    static const char *const pieces[] = {
        "int",     "float",  "unsigned", "long",    "const",    "void",      "struct", "enum",
        "complex", "float4", "using",    "typedef", "template", "__align__", "std",    "T",
        "x",       "*",      "*",        "&",       ",",        ",",         "(",      ")",
        "[",       "]",      "<",        ">",       "{",        "}",         "::",     "=",
        ";",       "/*",     "*/",       "//",      "\n",       "\xFF",      "4",      "_16a"};
    OK(look_up("nothing", ""));
    long blocks = heap_blocks();
    int accepted = 0;
    for (int round = 0; round < 20000; round++) {
        char text[256] = "";
        char *end = round % 2 ? stpcpy(text, "int* out, ") : text;
        for (uint64_t left = random_below(12); left > 0; left--)
            end = stpcpy(stpcpy(end, pieces[random_below(COUNT(pieces))]),
                         random_below(4) ? " " : "");
        cupact_status status = look_up("store", text);
        accepted += status == CUPACT_OK;
        if (status != CUPACT_OK)
            REFUSED(status, INVALID, "the signature of store: ");
    }
    CHECK(accepted > 0 && heap_blocks() == blocks);
}
