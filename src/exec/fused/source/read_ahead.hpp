// Brings the page that the scan is likely to read next into the processor's cache.
//
// Waiting for memory is otherwise half of a scan's time. Requests made all at once would stall as
// well, so they are spread over the steps that the current page takes.
#pragma once

#include <algorithm>
#include <cstddef>

namespace partials::fused {

class ReadAhead {
public:
    // A wrong guess, even at an address that is not mapped, is harmless.
    void aim(const char *start, size_t bytes) {
        stride_ = bytes / std::max(steps_, 1) + line;
        steps_ = 0;
        next_ = start;
        end_ = start + bytes;
    }

    void step() {
        ++steps_;
        const char *next = next_;
        for (const char *stop = std::min(next + stride_, end_); next < stop; next += line)
            __builtin_prefetch(next);
        next_ = next;
    }

private:
    static constexpr size_t line = 64;

    const char *next_ = nullptr;
    const char *end_ = nullptr;
    size_t stride_ = 0;
    int steps_ = 0;
};

} // namespace partials::fused
