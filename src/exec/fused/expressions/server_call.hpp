// The operations for what no kernel computes. The server evaluates them over operands of ours, and
// where rows repeat a question, it is asked once.
#pragma once

#include "exec/fused/expressions/operation.hpp"

namespace partials::fused {

Operation *make_server_call(Scope &scope, Formula &formula);

// For a call that is constant over each minute, hour or day on the clock: its timestamp, then the
// zone if it names one. NIL for any other expression.
const List *calendar_operands(Expr *expression);

Operation *make_calendar_call(Scope &scope, Formula &formula);

} // namespace partials::fused
