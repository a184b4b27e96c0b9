_target_: components.perception.flow.DenseInverseSearch
