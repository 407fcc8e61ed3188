gt_unit_tests()
