project('sum', 'c')
test('sum', executable('test_sum', 'test_sum.c', link_with: library('sum', 'sum.c')))
