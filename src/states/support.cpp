#include "states/support.hpp"

extern "C" {
#include "lib/stringinfo.h"
#include "libpq/pqformat.h"
}

namespace partials {

MemoryContext aggregate_context(FunctionCallInfo fcinfo) {
    MemoryContext context = nullptr;
    if (AggCheckCallContext(fcinfo, &context) == 0)
        throw Error(sqlstate::feature_not_supported, "function called outside an aggregate");
    return context;
}

void AggregateWorkspace::check_interrupts() {
    ContextWorkspace().check_interrupts();
}

void *AggregateWorkspace::do_allocate(size_t bytes, size_t alignment) {
    return ContextWorkspace(aggregate_context(fcinfo_)).allocate(bytes, alignment);
}

void AggregateWorkspace::do_deallocate(void *block, size_t bytes, size_t alignment) {
    ContextWorkspace().deallocate(block, bytes, alignment);
}

void *CappedWorkspace::do_allocate(size_t bytes, size_t alignment) {
    check_(held_ + bytes);
    void *block = ContextWorkspace::do_allocate(bytes, alignment);
    held_ += bytes;
    return block;
}

void CappedWorkspace::do_deallocate(void *block, size_t bytes, size_t alignment) {
    ContextWorkspace::do_deallocate(block, bytes, alignment);
    held_ -= bytes;
}

Datum cstring_datum(Bytes text) {
    auto *copy = static_cast<char *>(ContextWorkspace().allocate(text.size() + 1, 1));
    *std::ranges::copy(text, copy).out = '\0';
    return CStringGetDatum(copy);
}

Bytes rest_of_message(FunctionCallInfo fcinfo) {
    auto &message = pointer_argument<StringInfoData>(fcinfo, 0);
    const int size = message.len - message.cursor;
    return as_bytes({pq_getmsgbytes(&message, size), static_cast<size_t>(size)});
}

} // namespace partials
