// Notices, while a scan runs, that its groups cost more than they save.
//
// Estimates of groups are hopeful, and statistics go stale. So the planner leaves its prices with
// the scan, which works them out again from the rows and groups that it really finds.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "nodes/nodes.h"
}

namespace partials::fused {

struct RowPrices {
    Cost read;   // for each visible row
    Cost passed; // for each that passes the conditions
};

// A plan carries these as bytes.
struct Stakes {
    RowPrices usual; // in the server's own plan
    RowPrices fused;
    Cost per_group;           // to emit it and merge it
    Cost per_state_byte;      // likewise, for transition states
    double usual_state_bytes; // which a group's own price covers
    Cost planned;             // for the groups that were expected
    Cost tolerated;           // groups that cost less than this are no surprise
};

// What a scan has done so far, and what it holds now.
struct Progress {
    double missed_share; // of the table, which other processes had taken before this one began
    double share;        // of the rest
    double rows_read;
    double rows_passed;
    double groups;
    double state_bytes;
};

// The plan that a scan is part of, if it has another to fall back on.
class Supervisor {
public:
    // Stops the plan, and every scan in it.
    virtual void abandon() = 0;

    bool can_abandon = false;
    Cost finished = 0; // what the other plan would spend on the tables that are already read

protected:
    ~Supervisor() = default;
};

class Judge {
public:
    explicit Judge(const Stakes &stakes) : stakes_(stakes) {}

    // Until the first flush, a scan is looked at each time that its share of the table doubles.
    bool is_due(double share) const { return share >= next_share_; }

    // These say whether going on would cost more than starting again with the server's plan.
    bool gives_up_when_due(const Progress &now, Cost finished);
    bool gives_up_at_flush(const Progress &now, Cost finished);

    Cost usual_cost(const Progress &now) const;

private:
    static constexpr double first_share = 0.05;

    Cost held(const Progress &now) const;
    bool gives_up(const Progress &now, Cost more, Cost finished) const;

    Stakes stakes_;
    double next_share_ = first_share;
    Progress last_{}; // at the last look
    Cost emitted_ = 0;
    double flushed_at_row_ = 0;
};

} // namespace partials::fused
