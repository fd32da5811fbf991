// Holds an answer's values as text until the answer is known to be whole.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "storage/buffile.h"
}

namespace partials::direct {

// What all the spools of a statement share, so that together they stay within work_mem.
struct SpoolMemory {
    MemoryContext context;
    int64 bytes_left;
};

// Written once, then read any number of times. Copying one moves its contents.
class Spool {
public:
    explicit Spool(SpoolMemory *memory) : memory_(memory) {}

    // `text` ends in a zero byte at `length`, or is null for NULL.
    void add(const char *text, int32 length);

    void rewind();

    // The next value, valid until the following call, or null for NULL.
    char *next();

    void discard();

    bool on_disk() const { return file_ != nullptr; }
    SpoolMemory *memory() const { return memory_; }

private:
    void write(const void *bytes, size_t count);
    char *read(size_t count);
    void grow_or_spill(size_t needed);
    void resize(size_t capacity);

    SpoolMemory *memory_;
    BufFile *file_ = nullptr;
    char *buffer_ = nullptr; // the contents, or once they are in the file, the value last read
    size_t capacity_ = 0;
    size_t position_ = 0;
};

} // namespace partials::direct
