_target_: quartic
