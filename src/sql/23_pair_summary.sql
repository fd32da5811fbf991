CALL partials_declare_state('pair_summary',
    'exact count, sums, sums of squares and sum of products of (y, x) pairs');
CALL partials_declare_builder('pair_summary', 'summarize_pair', 'float8', 'y float8, x float8',
    'summarizes the pairs in which neither value is NULL');

CALL partials_declare_result('pair_summary', 'regr_count', 'bigint', 'number of pairs');
CALL partials_declare_result('pair_summary', 'regr_avgx', 'float8', 'mean of x in the pairs');
CALL partials_declare_result('pair_summary', 'regr_avgy', 'float8', 'mean of y in the pairs');
CALL partials_declare_result('pair_summary', 'regr_sxx', 'float8',
    'sum of squared deviations of x in the pairs');
CALL partials_declare_result('pair_summary', 'regr_syy', 'float8',
    'sum of squared deviations of y in the pairs');
CALL partials_declare_result('pair_summary', 'regr_sxy', 'float8',
    'sum of products of deviations in the pairs');
CALL partials_declare_result('pair_summary', 'regr_r2', 'float8',
    'square of the correlation of the pairs');
CALL partials_declare_result('pair_summary', 'regr_slope', 'float8',
    'slope of the least-squares line through the pairs');
CALL partials_declare_result('pair_summary', 'regr_intercept', 'float8',
    'y-intercept of the least-squares line through the pairs');
CALL partials_declare_result('pair_summary', 'covar_pop', 'float8',
    'population covariance of the pairs');
CALL partials_declare_result('pair_summary', 'covar_samp', 'float8',
    'sample covariance of the pairs');
CALL partials_declare_result('pair_summary', 'corr', 'float8', 'correlation of the pairs');
CALL partials_declare_result('pair_summary', 'weighted_avg', 'float8',
    'mean of y weighted by x in the pairs');
