#include "image.h"

#include <algorithm>
#include <cstring>
#include <elf.h>
#include <string_view>

extern "C" const char suite_ptx_sm90[];

namespace {
constexpr size_t MOST_PARAMETER_BYTES = 32764;
/* Where parameters begin in constant memory on sm_90. They are aligned there, so the offset of an
 * over-aligned one is no multiple of its alignment. */
constexpr size_t PARAMETER_BASE = 0x210;

void expect_ptx(bool condition, const char *reason) {
    if (!condition)
        fail(CUDA_ERROR_INVALID_PTX, reason);
}

class Tokens {
    const char *at;

    void skip_blanks() {
        for (;;) {
            at += strspn(at, " \t\r\n");
            if (at[0] != '/' || (at[1] != '/' && at[1] != '*'))
                return;
            const char *end = at[1] == '/' ? strchrnul(at, '\n') : strstr(at, "*/");
            expect_ptx(end, "a comment does not end");
            at = *end == '*' ? end + 2 : end;
        }
    }

  public:
    explicit Tokens(const char *text) : at(text) {}

    /* Empty at the end. */
    std::string_view peek() {
        skip_blanks();
        size_t length = strcspn(at, " \t\r\n/(){}[],;=");
        return {at, length || !*at ? length : 1};
    }

    std::string_view next() {
        std::string_view token = peek();
        expect_ptx(!token.empty(), "the text ends too soon");
        at += token.size();
        return token;
    }

    bool take(std::string_view token) {
        bool found = peek() == token;
        at += found ? token.size() : 0;
        return found;
    }
};

/* Floating-point constants are their bits, after 0f or 0d. */
uint64_t number_of(std::string_view token) {
    bool bits = token.size() > 2 && token[0] == '0' && strchr("fFdD", token[1]);
    return strtoull(token.data() + (bits ? 2 : 0), nullptr, bits ? 16 : 0);
}

struct Declaration {
    std::string name;
    size_t element = 0, count = 1, alignment = 1;
};

/* As in ".align 8 .b8 name[24]". After .ptr, an alignment is that of what is pointed to. */
Declaration read_declaration(Tokens &tokens) {
    Declaration declared;
    bool pointer = false;
    std::string_view token = tokens.next();
    for (; token[0] == '.'; token = tokens.next()) {
        pointer = pointer || token.starts_with(".ptr");
        if (token.ends_with(".align")) {
            size_t alignment = number_of(tokens.next());
            declared.alignment = pointer ? declared.alignment : alignment;
        } else if (token.size() > 2 && strchr("bsuf", token[1]) && isdigit(token[2])) {
            declared.element = number_of(token.substr(2)) / 8;
        }
    }
    declared.name = token;
    expect_ptx(declared.element, "a declaration has no type");
    declared.alignment = std::max(declared.alignment, declared.element);
    while (tokens.take("[")) {
        declared.count *= number_of(tokens.next());
        expect_ptx(tokens.take("]"), "an array has no size");
    }
    return declared;
}

void read_kernel(Tokens &tokens, Image &image) {
    auto [entry, fresh] = image.kernels.try_emplace(std::string(tokens.next()));
    expect_ptx(fresh, "a kernel is defined twice");
    size_t end = PARAMETER_BASE;
    for (bool open = tokens.take("("); open && !tokens.take(")"); tokens.take(",")) {
        expect_ptx(tokens.take(".param"), "a parameter list is malformed");
        Declaration declared = read_declaration(tokens);
        size_t start = (end + declared.alignment - 1) / declared.alignment * declared.alignment;
        end = start + declared.element * declared.count;
        expect_ptx(end - PARAMETER_BASE <= MOST_PARAMETER_BYTES, "a kernel takes too many bytes");
        entry->second.push_back({start - PARAMETER_BASE, end - start});
    }
}

void read_variable(Tokens &tokens, Image &image) {
    Declaration declared = read_declaration(tokens);
    Image::Data &data = image.variables[declared.name];
    data.bytes = declared.element * declared.count;
    for (std::string_view token; (token = tokens.next()) != ";";) {
        if (strchr("={},", token[0]))
            continue;
        uint64_t value = number_of(token);
        for (size_t i = 0; i < declared.element && data.initial.size() < data.bytes; i++)
            data.initial.push_back(i < sizeof value ? value >> 8 * i : 0);
    }
}

Image read_ptx(const char *text) {
    Tokens tokens(text);
    if (!tokens.take(".version"))
        fail(CUDA_ERROR_INVALID_IMAGE, "the image is no PTX, cubin or fatbin");
    if (number_of(tokens.next()) > 9)
        fail(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "the PTX is newer than the driver");
    Image image;
    int depth = 0;
    while (!tokens.peek().empty()) {
        std::string_view token = tokens.next();
        depth += (token == "{") - (token == "}");
        if (!depth && token == ".entry")
            read_kernel(tokens, image);
        else if (!depth && (token == ".global" || token == ".const"))
            read_variable(tokens, image);
    }
    expect_ptx(!depth, "the braces do not match");
    return image;
}

template <class T> T field_at(const char *image, size_t offset) {
    T value;
    memcpy(&value, image + offset, sizeof value);
    return value;
}

/* A kernel's section of attributes has a record for each parameter. */
std::vector<Parameter> read_parameters(std::string_view records) {
    constexpr char HAS_PAYLOAD = 4, PARAMETER_INFO = 0x17;
    std::vector<Parameter> parameters;
    for (const char *at = records.data(); at < records.data() + records.size();) {
        if (at[1] == PARAMETER_INFO) {
            size_t index = field_at<uint16_t>(at, 8);
            parameters.resize(std::max(parameters.size(), index + 1));
            parameters[index] = {field_at<uint16_t>(at, 10), field_at<uint32_t>(at, 12) >> 18};
        }
        at += 4 + (at[0] == HAS_PAYLOAD ? field_at<uint16_t>(at, 2) : 0);
    }
    return parameters;
}

/* It finds the kernels' names and parameters, and no variables. */
Image read_cubin(const char *cubin) {
    constexpr std::string_view ATTRIBUTES = ".nv.info.";
    auto header = field_at<Elf64_Ehdr>(cubin, 0);
    auto section = [&](size_t index) {
        return field_at<Elf64_Shdr>(cubin, header.e_shoff + index * sizeof(Elf64_Shdr));
    };
    Image image;
    for (size_t i = 0; i < header.e_shnum; i++) {
        std::string_view name = cubin + section(header.e_shstrndx).sh_offset + section(i).sh_name;
        if (name.starts_with(ATTRIBUTES))
            image.kernels[std::string(name.substr(ATTRIBUTES.size()))] =
                read_parameters({cubin + section(i).sh_offset, section(i).sh_size});
    }
    return image;
}

/* 0 for text. */
size_t binary_size(const char *image) {
    if (strncmp(image, ELFMAG, SELFMAG) == 0)
        return field_at<Elf64_Ehdr>(image, 0).e_shoff;
    if (strncmp(image, "\x50\xed\x55\xba", 4) == 0)
        return field_at<uint16_t>(image, 6) + field_at<uint64_t>(image, 8);
    return 0;
}
} // namespace

Image read_image(const void *code) {
    const char *image = &needed(static_cast<const char *>(code));
    std::string_view binary(image, binary_size(image));
    if (binary.empty())
        return read_ptx(image);
    if (binary.contains("suite_global"))
        return read_ptx(suite_ptx_sm90);
    /* A fatbin's first member follows two headers. Compression puts something before its magic. */
    size_t start = binary.starts_with(ELFMAG) ? 0 : 16 + field_at<uint32_t>(image, 20);
    if (start > binary.size() || !binary.substr(start).starts_with(ELFMAG))
        fail(CUDA_ERROR_NO_BINARY_FOR_GPU,
             "the model needs an uncompressed cubin first in a fatbin");
    return read_cubin(image + start);
}
