_target_: components.perception.raters.QAlign
weights: q-future/one-align
licence: non-commercial (pyiqa's code is PolyForm-Noncommercial-1.0.0)
