// The summary of a window frame that rows enter at one end and leave at the other.
//
// Nothing is subtracted, so the result has the very bytes that the frame's rows alone would give:
// extremes, scale and missing parts included. The frame is a queue made of two stacks. New rows go
// on `arrivals_`, beside their running total. When a row must leave and `departures_` is empty,
// the arrivals move there, newest first, each replaced by the total of itself and all newer ones.
// The frame is then always the top departure plus the running total, and each row is merged a
// fixed number of times, whatever the frame's width or the order of the values.
#pragma once

#include "core/formats/bytes.hpp"

#include <vector>

namespace partials {

// Stored states, end to end.
class StateStack {
public:
    explicit StateStack(Workspace &workspace) : bytes_(&workspace), starts_(&workspace) {}

    bool empty() const { return starts_.empty(); }
    Bytes top() const { return as_bytes(bytes_).subspan(starts_.back()); }

    void push(Bytes state) {
        starts_.push_back(bytes_.size());
        bytes_.append(as_text(state));
    }

    void pop() {
        bytes_.resize(starts_.back());
        starts_.pop_back();
    }

private:
    std::pmr::string bytes_;
    std::pmr::vector<size_t> starts_;
};

// Memory that is given back to its parent all at once.
class ScratchWorkspace final : public Workspace {
public:
    explicit ScratchWorkspace(Workspace &parent) : parent_(&parent), blocks_(&parent) {}

    void check_interrupts() override { parent_->check_interrupts(); }
    void release() { blocks_.release(); }

private:
    void *do_allocate(size_t bytes, size_t alignment) override {
        return blocks_.allocate(bytes, alignment);
    }
    void do_deallocate(void * /*block*/, size_t /*bytes*/, size_t /*alignment*/) override {}

    Workspace *parent_;
    std::pmr::monotonic_buffer_resource blocks_;
};

// `Type` describes the state, as for states/shims.hpp.
template <typename Type>
class SlidingFrame {
public:
    using State = typename Type::State;

    explicit SlidingFrame(Workspace &workspace)
        : arrivals_(workspace), departures_(workspace), total_memory_(workspace),
          step_memory_(workspace) {}

    void push(State &row, Workspace &scratch) {
        push_onto(arrivals_, row, scratch);
        merge_top(arrivals_, total_, total_memory_);
    }

    void pop() {
        if (departures_.empty())
            turn_over();
        departures_.pop();
    }

    void merge_into(State &state, Workspace &workspace) {
        state.merge(total_, workspace);
        if (!departures_.empty())
            merge_top(departures_, state, workspace);
    }

private:
    static void push_onto(StateStack &stack, State &state, Workspace &scratch) {
        ByteWriter out(Type::kind, scratch);
        Type::write(state, out, scratch);
        stack.push(out.written());
    }

    static void merge_top(const StateStack &stack, State &state, Workspace &workspace) {
        ByteReader in(stack.top(), Type::kind);
        state.merge_stored(in, workspace);
    }

    void turn_over() {
        State newer;
        for (; !arrivals_.empty(); arrivals_.pop()) {
            step_memory_.check_interrupts();
            merge_top(arrivals_, newer, total_memory_);
            push_onto(departures_, newer, step_memory_);
            step_memory_.release();
        }
        total_ = State();
        total_memory_.release();
    }

    StateStack arrivals_;
    StateStack departures_;
    State total_; // of the arrivals
    ScratchWorkspace total_memory_;
    ScratchWorkspace step_memory_;
};

} // namespace partials
