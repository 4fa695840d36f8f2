/* PACK-9: arrays that a kernel cannot use. */
#include "case.h"
#include "echo.h"

constexpr int LENGTH = 4;

/* With room for a stride of 2. */
static conform_array device_floats(void) {
    CUdeviceptr address = 0;
    CU(cuMemAlloc(&address, sizeof(float) * 2 * LENGTH));
    return (conform_array){.address = (void *)address,
                           .length = LENGTH,
                           .stride = 1,
                           .type = CONFORM_FLOAT32,
                           .memory = CONFORM_DEVICE};
}

/* The kernel is told to touch no element, so an array that is wrongly accepted causes no fault. */
static bool accepts_argument(conform_arg x) {
    conform_array y = device_floats();
    return TRY(
        enqueue, new_stream(),
        KERNEL_WORK(kernel("saxpy"), ARG_ARRAY(y), x, SCALAR(FLOAT32, float, 2), ARG_I32(0)));
}

static bool accepts(conform_array x) {
    return accepts_argument(ARG_ARRAY(x));
}

static void require_dense_accepted(void) {
    CONTROL(EXPECT(accepts(device_floats()), "a dense array of floats is accepted", "%s",
                   adapter->last_error()));
}

static void expect_array_refused(conform_array unsuitable, const char *expected) {
    require_dense_accepted();
    EXPECT(!accepts(unsuitable), expected, "it was accepted");
}

CASE("PACK-9.1", FORCED, "An array in pageable host memory is refused") {
    static float host[LENGTH];
    conform_array array = device_floats();
    array.address = host;
    array.memory = CONFORM_PAGEABLE;
    if (device_attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS) && accepts(array))
        case_skip("kernels on this device can reach pageable memory");
    expect_array_refused(array, "an array in pageable memory is refused");
}

CASE("PACK-9.2", FORCED, "An array of another element type is refused") {
    conform_array array = device_floats();
    array.type = CONFORM_INT32;
    expect_array_refused(array, "an array of int32 is refused for a float*");
}

CASE("PACK-9.3", FORCED, "An array with gaps is refused") {
    conform_array array = device_floats();
    array.stride = 2;
    expect_array_refused(array, "a view of every second element is refused");
}

CASE("PACK-9.4", MODEL_ONLY, "An array on another device is refused") {
    conform_array array = device_floats();
    conform_object *elsewhere;
    DO(buffer_create, 1, CONFORM_DEVICE, sizeof(float) * LENGTH, &elsewhere);
    array.address = address_of(elsewhere);
    array.device = 1;
    expect_array_refused(array, "an array on device 1 is refused on device 0");
}

static void expect_view_refused(conform_view how, const char *expected) {
    NEED(array_view);
    require_dense_accepted();
    conform_array array = device_floats();
    conform_object *view;
    EXPECT(!TRY(array_view, &array, how, &view) || !accepts_argument(ARG_BUFFER(view)), expected,
           "it was accepted");
}

CASE("PACK-9.5", FORCED, "An array whose axes are not in row-major order is refused") {
    expect_view_refused(CONFORM_TRANSPOSED, "a transposed matrix is refused");
}

CASE("PACK-9.6", FORCED, "An array that has elements but no memory is refused") {
    conform_array array = device_floats();
    array.address = nullptr;
    expect_array_refused(array, "an array of four elements at address 0 is refused");
}

CASE("PACK-9.7", FORCED, "An array whose values have yet to be negated is refused") {
    expect_view_refused(CONFORM_NEGATED, "a lazily negated view is refused");
}
