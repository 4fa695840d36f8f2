/* Code as it comes from the user: PTX, a cubin or a fatbin.
 *
 * The driver takes no length, and follows a binary's offsets wherever they lead. So a binary's own
 * tables must fit its size before the driver sees it. PTX is left to the driver's compiler. */
#include "code.h"

#include <elf.h>
#include <errno.h>

constexpr size_t MAX_IMAGE_BYTES = (size_t)1 << 31;
#define FATBIN_MAGIC "\x50\xED\x55\xBA"

typedef struct fatbin_header {
    uint32_t magic;
    uint16_t version;
    uint16_t header_bytes;
    uint64_t body_bytes;
} fatbin_header;

/* The end of a part of an image. Any that is out of range comes out too large, without wrapping. */
static size_t end_of(uint64_t start, uint64_t length) {
    return MIN(start, MAX_IMAGE_BYTES) + MIN(length, MAX_IMAGE_BYTES);
}

/* How many bytes the cubin says that it has, or 0 if its tables make no sense. */
static size_t cubin_extent(const char *image, size_t bytes) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
    if (bytes < sizeof *header || end_of(header->e_shoff, sizeof(Elf64_Shdr)) > bytes)
        return SIZE_MAX;
    Elf64_Shdr section;
    memcpy(&section, image + header->e_shoff, sizeof section);
    if (header->e_shentsize != sizeof section || section.sh_type != SHT_NULL)
        return 0;
    /* With very many sections, the first holds what the header has no room for. */
    size_t count = header->e_shnum ? header->e_shnum : MIN(section.sh_size, MAX_IMAGE_BYTES);
    size_t names = header->e_shstrndx == SHN_XINDEX ? section.sh_link : header->e_shstrndx;
    size_t extent = MAX(end_of(header->e_shoff, count * sizeof section),
                        end_of(header->e_phoff, (size_t)header->e_phnum * header->e_phentsize));
    for (size_t i = 1; i < count && extent <= bytes; i++) {
        memcpy(&section, image + header->e_shoff + i * sizeof section, sizeof section);
        if (i == names && section.sh_type != SHT_STRTAB)
            return 0;
        /* Some of NVIDIA's own kinds of section take no room in the file either. */
        if (section.sh_type != SHT_NOBITS && section.sh_type < SHT_LOPROC)
            extent = MAX(extent, end_of(section.sh_offset, section.sh_size));
    }
    return names > 0 && names < count ? extent : 0;
}

static size_t fatbin_extent(const char *image, size_t bytes) {
    const fatbin_header *header = (const fatbin_header *)image;
    return bytes < sizeof *header ? SIZE_MAX : end_of(header->header_bytes, header->body_bytes);
}

/* Whether it has an LF, and a CR before each. */
static bool has_only_crlf(const char *image, size_t bytes) {
    const char *at = memchr(image, '\n', bytes);
    bool has_any = at;
    while (at && at[-1] == '\r')
        at = memchr(at + 1, '\n', (size_t)(image + bytes - at - 1));
    return has_any && !at;
}

bool image_is_text(const char *copy) {
    return !starts_with(copy, ELFMAG) && !starts_with(copy, FATBIN_MAGIC);
}

const char *image_next_entry(const char *at) {
    while ((at = strpbrk(at, "./\""))) {
        if (starts_with(at, ".entry") && token_read(at + 1).length == strlen("entry"))
            return at + strlen(".entry");
        const char *end = *at == '"' ? strpbrk(at + 1, "\"\n") : at;
        const char *past_comment = *at == '/' ? token_read(at).text : at;
        at = past_comment > at ? past_comment : (end ? end : at) + 1;
    }
    return nullptr;
}

static cupact_status check_image(const char *copy, size_t bytes) {
    if (image_is_text(copy))
        return strstr(copy, ".version")
                   ? CUPACT_OK
                   : FAIL(CUPACT_ERROR_INVALID,
                          "the image is not PTX (in ASCII or UTF-8), a cubin or a fatbin; compile "
                          "CUDA source first, as with nvcc -ptx");
    bool is_cubin = starts_with(copy, ELFMAG);
    const char *kind = is_cubin ? "cubin" : "fatbin";
    size_t extent = is_cubin ? cubin_extent(copy, bytes) : fatbin_extent(copy, bytes);
    if (extent != bytes && has_only_crlf(copy, bytes))
        return FAIL(CUPACT_ERROR_INVALID,
                    "the %s is damaged: its LF bytes have become CRLF; copy it as a binary file",
                    kind);
    if (extent == 0 || extent > bytes)
        return FAIL(CUPACT_ERROR_INVALID, "the %s is %s", kind, extent ? "cut short" : "damaged");
    return CUPACT_OK;
}

cupact_status image_copy(const void *image, size_t bytes, char **copy) {
    static const char byte_order_mark[3] = {'\xEF', '\xBB', '\xBF'};
    if (bytes >= sizeof byte_order_mark &&
        memcmp(image, byte_order_mark, sizeof byte_order_mark) == 0) {
        image = (const char *)image + sizeof byte_order_mark;
        bytes -= sizeof byte_order_mark;
    }
    if (bytes == 0 || bytes >= MAX_IMAGE_BYTES)
        return FAIL(CUPACT_ERROR_INVALID,
                    bytes ? "the image is 2 GiB or more" : "the image is empty");
    if (!(*copy = malloc(bytes + 1)))
        return OUT_OF_HOST_MEMORY();
    *(char *)mempcpy(*copy, image, bytes) = '\0';
    return check_image(*copy, bytes);
}

static void close_file(FILE **file) {
    if (*file)
        IGNORE_ERROR(fclose(*file));
}

// NOLINTBEGIN(clang-analyzer-unix.Stream): the analyzer does not follow ON_EXIT.
cupact_status image_read_file(const char *path, char **contents, size_t *bytes) {
    ON_EXIT(close_file) FILE *file = fopen(path, "rbe");
    if (!file)
        return FAIL(errno == ENOENT ? CUPACT_ERROR_NOT_FOUND : CUPACT_ERROR_INVALID, "%m");
    for (size_t capacity = 1 << 16; !feof(file) && capacity <= MAX_IMAGE_BYTES; capacity *= 2) {
        char *grown = realloc(*contents, capacity);
        if (!grown)
            return OUT_OF_HOST_MEMORY();
        *contents = grown;
        *bytes += fread(grown + *bytes, 1, capacity - *bytes, file);
        if (ferror(file))
            return FAIL(CUPACT_ERROR_INVALID, "%m");
    }
    return CUPACT_OK;
}
// NOLINTEND(clang-analyzer-unix.Stream)
