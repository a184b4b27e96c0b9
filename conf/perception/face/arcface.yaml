_target_: components.perception.faces.InsightFace
weights: buffalo_l # an InsightFace pack, or its folder
licence: non-commercial research only
side: 640 # of the detector's input
threshold: 0.5
