#include "core/summaries/numeric_accumulator.hpp"

namespace partials {
namespace {

// An array that keeps no workspace, since an accumulator may be given another at each call.
template <typename T>
class Cells {
public:
    T *data() const { return cells_; }
    int size() const { return size_; }

    // Adds zeros at either end.
    void extend(int before, int after, Workspace &workspace) {
        const int size = before + size_ + after;
        auto *cells = static_cast<T *>(workspace.allocate(size * sizeof(T), alignof(T)));
        std::fill_n(cells, size, 0);
        if (cells_ != nullptr) {
            std::copy_n(cells_, size_, cells + before);
            workspace.deallocate(cells_, size_ * sizeof(T), alignof(T));
        }
        cells_ = cells;
        size_ = size;
    }

private:
    T *cells_ = nullptr;
    int size_ = 0;
};

// A sum kept as one total for each power of 10000. Nothing is carried: no total can overflow.
class ColumnSum {
public:
    void add(const NumericView &value, Workspace &workspace) {
        scale_ = std::max(scale_, value.scale);
        if (value.length == 0)
            return;
        Int128 *top = cover(value.weight, value.length, workspace);
        for (int i = 0; i < value.length; ++i)
            top[-i] += value.negative ? -value.group(i) : value.group(i);
    }

    void add_square(const NumericView &value, Workspace &workspace) {
        constexpr int columns_between_checks = 256;
        scale_ = std::max(scale_, 2 * value.scale);
        if (value.length == 0)
            return;
        Int128 *top = cover(2 * value.weight, 2 * value.length - 1, workspace);
        for (int column = 0; column < 2 * value.length - 1; ++column) {
            if ((column + 1) % columns_between_checks == 0)
                workspace.check_interrupts();
            int low = std::max(0, column - value.length + 1);
            int high = column - low;
            int64_t total = 0;
            for (; low < high; ++low, --high)
                total += int64_t{2} * value.group(low) * value.group(high);
            top[-column] += total + (low == high ? value.group(low) * value.group(low) : 0);
        }
    }

    Decimal value() const {
        const auto column = [&](int i) { return columns_.data()[i]; };
        return at_scale(join_groups(0, columns_.size(), column), 4 * lowest_, scale_);
    }

private:
    // Makes sure of `length` columns from 10000^weight down, and gives the first.
    Int128 *cover(int weight, int length, Workspace &workspace) {
        const int lowest = weight - length + 1;
        if (columns_.size() == 0)
            lowest_ = lowest;
        const int below = std::max(0, lowest_ - lowest);
        const int above = std::max(0, weight + 1 - lowest_ - columns_.size());
        if (below + above > 0)
            columns_.extend(below, above, workspace);
        lowest_ -= below;
        return columns_.data() + (weight - lowest_);
    }

    Cells<Int128> columns_;
    int lowest_ = 0; // the power of 10000 that the first column counts
    int scale_ = 0;
};

enum class Side : uint8_t { min, max };

bool beats(std::weak_ordering order, bool more_places, Side side) {
    return (side == Side::min ? std::is_lt(order) : std::is_gt(order)) ||
           (std::is_eq(order) && more_places);
}

// The least or the greatest numeric so far.
class WideExtreme {
public:
    explicit WideExtreme(Side side) : side_(side) {}

    void offer(const NumericView &value, Workspace &workspace) {
        if (known_ && !beats(compare(value, view_), value.scale > view_.scale, side_))
            return;
        const int size = 2 * value.length;
        if (size > groups_.size())
            groups_.extend(0, size, workspace);
        std::copy_n(value.groups, size, groups_.data());
        view_ = value;
        view_.groups = groups_.data();
        known_ = true;
    }

    void improve(std::optional<Decimal> &best) const {
        if (!known_)
            return;
        const Decimal own = to_decimal(view_);
        if (!best || beats(own <=> *best, own.scale > best->scale, side_))
            best = own;
    }

private:
    Cells<uint8_t> groups_;
    NumericView view_;
    Side side_;
    bool known_ = false;
};

// Multiplies by 10^places, unless that overflows.
template <typename Units>
bool shift_left(Units &units, int places) {
    if (places == 0 || units == 0)
        return true;
    return places > 0 && places < std::ssize(powers_of_ten) &&
           !__builtin_mul_overflow(units, powers_of_ten[places], &units);
}

template <typename Units>
bool units_at(const Decimal &value, int scale, Units &units) {
    units = static_cast<Units>(value.units.small());
    return value.units.is_small() && units == value.units.small() && value.scale <= scale &&
           shift_left(units, scale - value.scale);
}

void add_signed(FixedInteger<3> &total, Int128 term) {
    total.add(static_cast<UInt128>(term), static_cast<uint64_t>(term >> 127));
}

} // namespace

struct NumericAccumulator::Wide {
    Counts specials; // its total is not used
    ColumnSum sum;
    ColumnSum squares;
    WideExtreme min{Side::min};
    WideExtreme max{Side::max};
    bool scale_is_stuck = false; // the fast form once failed to rise, so it does not try again
};

NumericAccumulator::Wide &NumericAccumulator::wide(Workspace &workspace) {
    if (wide_ == nullptr)
        wide_ = workspace.create<Wide>();
    return *wide_;
}

void NumericAccumulator::add_at_other_scale(int64_t units, int scale, Workspace &workspace) {
    int64_t shifted = units;
    if (reach_scale(scale, workspace) && shift_left(shifted, scale_ - scale))
        add_fast(shifted, scale);
    else
        add_long(DigitGroups({units, scale}).view(), workspace);
}

void NumericAccumulator::add_long(NumericView value, Workspace &workspace) {
    Wide &rest = wide(workspace);
    ++count_;
    if (value.category != Category::finite) {
        rest.specials.add(value.category);
        return;
    }
    rest.sum.add(value, workspace);
    if (parts_.squares)
        rest.squares.add_square(value, workspace);
    if (parts_.min)
        rest.min.offer(value, workspace);
    if (parts_.max)
        rest.max.offer(value, workspace);
}

// True if the fast form has at least this scale, or could be raised to it.
bool NumericAccumulator::reach_scale(int scale, Workspace &workspace) {
    if (scale <= scale_)
        return true;
    if (wide_ != nullptr && wide_->scale_is_stuck)
        return false;

    Int128 sum = 0;
    Int128 squares = 0;
    int64_t min = min_;
    int64_t max = max_;
    const int places = scale - scale_;
    if (!units_at({sum_.value(), scale_}, scale, sum) ||
        !units_at({squares_.value(), scale_}, scale, squares) || !shift_left(squares, places) ||
        (min_scale_ != no_value && !shift_left(min, places)) ||
        (max_scale_ != no_value && !shift_left(max, places))) {
        wide(workspace).scale_is_stuck = true;
        return false;
    }
    sum_ = squares_ = {};
    add_signed(sum_, sum);
    add_signed(squares_, squares);
    min_ = min;
    max_ = max;
    scale_ = static_cast<int16_t>(scale);
    return true;
}

void NumericAccumulator::merge(const NumericSummary &summary, Workspace &workspace) {
    if (summary.counts.total == 0)
        return;
    if (__builtin_add_overflow(count_, summary.counts.total, &count_))
        refuse_count_overflow();
    parts_ = parts_ & summary.parts;
    if (!summary.counts.all_finite()) {
        wide(workspace).specials.merge(summary.counts);
        if (summary.counts.finite() == 0)
            return;
    }

    reach_scale(summary.sum.scale, workspace);
    const auto merge_sum = [&](const Decimal &value, int scale, FixedInteger<3> &fast, auto slow) {
        if (Int128 units = 0; units_at(value, scale, units)) [[likely]]
            add_signed(fast, units);
        else
            (wide(workspace).*slow).add(DigitGroups(value).view(), workspace);
    };
    merge_sum(summary.sum, scale_, sum_, &Wide::sum);
    if (parts_.squares)
        merge_sum(summary.squares, 2 * scale_, squares_, &Wide::squares);

    int64_t units = 0;
    if (parts_.min && units_at(summary.min, scale_, units))
        offer_min(units, summary.min.scale);
    else if (parts_.min)
        wide(workspace).min.offer(DigitGroups(summary.min).view(), workspace);
    if (parts_.max && units_at(summary.max, scale_, units))
        offer_max(units, summary.max.scale);
    else if (parts_.max)
        wide(workspace).max.offer(DigitGroups(summary.max).view(), workspace);
}

void NumericAccumulator::merge_stored(ByteReader &in, Workspace &workspace) {
    merge(NumericSummary::read(in), workspace);
}

NumericSummary NumericAccumulator::summary() const {
    const auto extreme = [&](int64_t units, int shown_scale) -> std::optional<Decimal> {
        if (shown_scale == no_value)
            return std::nullopt;
        return shown_scale == scale_ ? Decimal{units, scale_}
                                     : at_scale(units, -scale_, shown_scale);
    };
    std::optional<Decimal> min = extreme(min_, min_scale_);
    std::optional<Decimal> max = extreme(max_, max_scale_);

    NumericSummary summary;
    summary.parts = parts_;
    summary.sum = {sum_.value(), scale_};
    summary.squares = {squares_.value(), 2 * scale_};
    if (wide_ != nullptr) {
        summary.counts = wide_->specials;
        summary.sum = summary.sum + wide_->sum.value();
        summary.squares =
            with_least_scale(summary.squares + wide_->squares.value(), 2 * summary.sum.scale);
        wide_->min.improve(min);
        wide_->max.improve(max);
    }
    summary.counts.total = count_;
    summary.min = min.value_or(Decimal{});
    summary.max = max.value_or(Decimal{});
    return summary;
}

} // namespace partials
