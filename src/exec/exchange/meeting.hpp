// Where the processes of a parallel plan trade what they have read, in shared memory.
//
// Each process that comes in time writes a file of partitions, and waits until the others have too.
// Then all, latecomers included, claim partitions until none is left.
//
// A process must emit no row between join() and wait() or leave(). It could block on a full tuple
// queue while the leader, who should drain that queue, is waiting for it here.
#pragma once

#include <array>
#include <optional>

#include "pg/executor/shared_files.hpp"

extern "C" {
#include "access/parallel.h"
#include "storage/barrier.h"
}

namespace partials::exchange {

constexpr int most_partitions = 128;

struct BlockAddress {
    off_t offset;
    int segment;
    uint32 size; // 0 if there is no such block
};

// The last block of each partition in one file.
using Directory = std::array<BlockAddress, most_partitions>;

// As many as this process has the memory to write at once.
int partitions_that_fit();

class Meeting {
public:
    static size_t size(const ParallelContext *context);

    // For the leader and for a worker. Both return null if the server had no shared memory to give.
    static Meeting *create(void *place, const ParallelContext *context);
    static Meeting *attach(void *place);

    // For a rescan, while no worker runs.
    void reset();

    // Comes before this process reads any input, and returns its number as a writer. A latecomer
    // has none: the others have read all the input.
    std::optional<int> join();

    // At the end of the input: true if no other process has read any of it.
    bool has_one_writer() { return writers() == 1; }

    // A writer calls one of these: when its file is complete, or if it needs nothing from the rest.
    void wait();
    void leave();

    // From now on no partition is handed out. A writer that has yet to arrive is sure to be in
    // time.
    void cancel() { pg_atomic_write_u32(&is_cancelled_, 1); }
    std::optional<int> claim();

    int partitions() const { return partitions_; }
    int writers() { return static_cast<int>(pg_atomic_read_u32(&writers_)); }
    Directory &directory(int writer) { return reinterpret_cast<Directory *>(this + 1)[writer]; }
    BufFile *create_file(int writer);
    BufFile *open_file(int writer);

private:
    void start();

    dsm_handle segment_;
    int processes_;
    int partitions_;
    pg_atomic_uint32 writers_;
    pg_atomic_uint32 claimed_;
    pg_atomic_uint32 is_cancelled_;
    Barrier barrier_;
    alignas(Directory) SharedFileSet files_;
};

} // namespace partials::exchange
