// What core code needs from its host: memory, and a way to be cancelled.
#pragma once

#include <memory_resource>
#include <new>
#include <utility>

namespace partials {

// The host releases a workspace's memory all at once, so nothing in it needs a destructor.
class Workspace : public std::pmr::memory_resource {
public:
    // Throws if the work should stop. Cheap, but a virtual call: long loops call it now and then.
    virtual void check_interrupts() = 0;

    template <typename T, typename... Arguments>
    T *create(Arguments &&...arguments) {
        return new (allocate(sizeof(T), alignof(T))) T(std::forward<Arguments>(arguments)...);
    }

private:
    bool do_is_equal(const memory_resource &other) const noexcept override {
        return this == &other;
    }
};

// A workspace that needs no host. Its destructor releases its memory, whose first part it holds.
class HeapWorkspace : public Workspace {
public:
    void check_interrupts() override {}

private:
    void *do_allocate(size_t bytes, size_t alignment) override {
        return pool_.allocate(bytes, alignment);
    }
    void do_deallocate(void * /*block*/, size_t /*bytes*/, size_t /*alignment*/) override {}

    std::byte first_[512];
    std::pmr::monotonic_buffer_resource pool_{first_, sizeof first_};
};

} // namespace partials
