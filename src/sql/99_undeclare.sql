DROP PROCEDURE partials_declare, partials_declare_support, partials_declare_aggregate,
    partials_declare_input, partials_declare_merger, partials_declare_builder,
    partials_declare_result, partials_declare_bytewise, partials_declare_type,
    partials_declare_operators, partials_declare_combine_once, partials_declare_state,
    partials_declare_summary, partials_declare_spreads;
