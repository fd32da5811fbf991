#include "pg/boundary.hpp"

extern "C" {
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/memutils.h"
}

namespace partials {
namespace {

// An error that the server raised, on its way through C++ frames.
struct ServerError : std::exception {
    explicit ServerError(ErrorData *data) : data(data) {}
    ErrorData *data;
};

class FixedText {
public:
    void set(const char *text) {
        const int length = static_cast<int>(strnlen(text, sizeof text_));
        strlcpy(text_, text, pg_mbcliplen(text, length, sizeof text_ - 1) + 1);
    }
    const char *get() const { return text_; }
    bool empty() const { return text_[0] == '\0'; }

private:
    char text_[1024];
};

struct {
    ErrorData *from_server;
    int code;
    FixedText message, detail, hint;
} captured;

void capture(int code, const char *message, const char *detail = "", const char *hint = "") {
    captured.from_server = nullptr;
    captured.code = code;
    captured.message.set(message);
    captured.detail.set(detail);
    captured.hint.set(hint);
}

} // namespace

void boundary::capture_exception() noexcept {
    try {
        throw;
    } catch (const ServerError &error) {
        captured.from_server = error.data;
    } catch (const Error &error) {
        const char *code = error.code;
        capture(MAKE_SQLSTATE(code[0], code[1], code[2], code[3], code[4]), error.message.c_str(),
                error.detail.c_str(), error.hint.c_str());
    } catch (const std::bad_alloc &) {
        capture(ERRCODE_OUT_OF_MEMORY, "out of memory");
    } catch (const std::exception &error) {
        capture(ERRCODE_INTERNAL_ERROR, error.what());
    } catch (...) {
        capture(ERRCODE_INTERNAL_ERROR, "unknown C++ exception");
    }
}

void boundary::report_captured() {
    if (captured.from_server != nullptr)
        ReThrowError(captured.from_server);
    ereport(ERROR, errcode(captured.code), errmsg_internal("%s", captured.message.get()),
            captured.detail.empty() ? 0 : errdetail_internal("%s", captured.detail.get()),
            captured.hint.empty() ? 0 : errhint("%s", captured.hint.get()));
}

void boundary::run_in_try(void (*call)(void *), void *argument) {
    MemoryContext context = CurrentMemoryContext;
    ErrorData *volatile error = nullptr;
    PG_TRY();
    { call(argument); }
    PG_CATCH();
    {
        MemoryContextSwitchTo(context);
        error = CopyErrorData();
        FlushErrorState();
    }
    PG_END_TRY();
    if (error != nullptr)
        throw ServerError(error);
}

void ContextWorkspace::check_interrupts() {
    if (INTERRUPTS_PENDING_CONDITION())
        call_server([] { CHECK_FOR_INTERRUPTS(); });
}

// A block that needs more alignment than palloc's is preceded by the address to free.
void *ContextWorkspace::do_allocate(size_t bytes, size_t alignment) {
    const size_t padding = alignment > MAXIMUM_ALIGNOF ? alignment : 0;
    if (bytes > MaxAllocHugeSize - padding)
        throw std::bad_alloc();
    void *block =
        MemoryContextAllocExtended(context_, bytes + padding, MCXT_ALLOC_HUGE | MCXT_ALLOC_NO_OOM);
    if (block == nullptr)
        throw std::bad_alloc();
    if (padding == 0)
        return block;
    void *aligned =
        static_cast<char *>(block) + alignment - reinterpret_cast<uintptr_t>(block) % alignment;
    static_cast<void **>(aligned)[-1] = block;
    return aligned;
}

void ContextWorkspace::do_deallocate(void *block, size_t /*bytes*/, size_t alignment) {
    pfree(alignment > MAXIMUM_ALIGNOF ? static_cast<void **>(block)[-1] : block);
}

} // namespace partials
