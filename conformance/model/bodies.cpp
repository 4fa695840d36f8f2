#include "bodies.h"

#include <cstring>

#include "cpu.h"
#include "kernels.h"

namespace suite {
#include "kernels.cu"
}

namespace {
template <class T> T argument_at(const unsigned char *bytes) {
    T value;
    memcpy(static_cast<void *>(&value), bytes, sizeof(T));
    return value;
}

template <auto kernel, class... T, size_t... index>
Body body_of(void (*)(T...), std::index_sequence<index...>) {
    return {{sizeof(T)...},
            []([[maybe_unused]] const Parameter *parameters,
               [[maybe_unused]] const unsigned char *arguments) {
                kernel(argument_at<T>(arguments + parameters[index].offset)...);
            }};
}

template <class... T> std::index_sequence_for<T...> indices_of(void (*)(T...)) {
    return {};
}

// The runtime's own kernel for wide fills. The model runs a kernel once for its whole grid.
void fill_words(uint32_t *words, uint64_t count, uint64_t low, uint64_t high) {
    const uint64_t pattern[] = {low, high};
    for (uint64_t i = 0; i < count; i++)
        words[i] = static_cast<uint32_t>(pattern[i / 2 % 2] >> i % 2 * 32);
}
const Body &fill_body = *new Body{body_of<fill_words>(fill_words, indices_of(fill_words))};

#define BODY(name, signature) {#name, body_of<suite::name>(suite::name, indices_of(suite::name))},
const auto &bodies = *new std::map<std::string, Body>{SUITE_KERNELS(BODY)};
const Body &empty_body = *new Body{{}, [](const Parameter *, const unsigned char *) {}};
} // namespace

const Body *find_body(const std::string &name, const std::vector<Parameter> &parameters) {
    if (name.starts_with("cupact_empty_"))
        return &empty_body;
    if (name == "cupact_fill_words")
        return &fill_body;
    auto found = bodies.find(name);
    bool fits = found != bodies.end() &&
                std::equal(parameters.begin(), parameters.end(), found->second.sizes.begin(),
                           found->second.sizes.end(), [](Parameter parameter, size_t size) {
                               return parameter.bytes == size;
                           });
    return fits ? &found->second : nullptr;
}

CUresult run_body(const Launch &launch) {
    const Kernel &kernel = *launch.function->kernel;
    try {
        kernel.body->run(kernel.parameters.data(), launch.arguments.data());
    } catch (const Fault &) {
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    return CUDA_SUCCESS;
}
