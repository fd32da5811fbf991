// Where C++ meets the server. The server reports errors by longjmp, which skips destructors, and
// knows nothing of exceptions. So code that may throw runs inside guarded(), and a server call
// that a destructor must span runs inside call_server().
#pragma once

#include "core/error.hpp"
#include "core/workspace.hpp"

#include <type_traits>

#include "pg/server.hpp"

namespace partials {

namespace boundary {
// Copies the exception being handled, without allocating; report_captured() then raises it.
void capture_exception() noexcept;
[[noreturn]] void report_captured();
void run_in_try(void (*call)(void *), void *argument);
} // namespace boundary

// Runs `body`, and reports what it throws as a server error. It costs nothing until then.
template <typename Body>
[[gnu::always_inline]] inline auto guarded(Body &&body) {
    try {
        return body();
    } catch (...) {
        boundary::capture_exception();
    }
    boundary::report_captured();
}

// Runs `body`, which calls the server and does not throw, and throws any error that the server
// raises. The enclosing guarded() raises that error again, unchanged. It costs a sigsetjmp.
template <typename Body>
auto call_server(Body body) {
    using Result = decltype(body());
    if constexpr (std::is_void_v<Result>) {
        boundary::run_in_try([](void *call) { (*static_cast<Body *>(call))(); }, &body);
    } else {
        Result result{};
        call_server([&] { result = body(); });
        return result;
    }
}

// Allocates from a memory context, which it throws for instead of reporting. Its destructor does
// nothing, so a server error may skip it.
class ContextWorkspace : public Workspace {
public:
    explicit ContextWorkspace(MemoryContext context = CurrentMemoryContext) : context_(context) {}

    void check_interrupts() override;

protected:
    void *do_allocate(size_t bytes, size_t alignment) override;
    void do_deallocate(void *block, size_t bytes, size_t alignment) override;

private:
    MemoryContext context_;
};

} // namespace partials
