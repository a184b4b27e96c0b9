defaults:
  - command
  - protocol: domainshuttle # or dreamvideo_omni
  - _self_

out: ??? # receives page/, to hand out, and key.json, to keep

# To make the page:
scenes: null # a scene file, or a benchmark
videos: null # folders of <id>.mp4, as in [baseline,ours] or {VACE:dir,Ours:dir}
task: ${protocol.task} # rank: order them all, with no ties. best: pick one.
per_person: ${protocol.per_person} # how many scenes each person gets, drawn at random; null means all
criteria: null # in place of the protocol's, as in "{realism:'Which looks most real?'}"
max_side: 1280 # larger videos are scaled down
fps: null # the rate that the scenes' frame numbers count at; null means the videos' own

# To tally:
answers: null # the returned files, or a folder of them
pairs_from: subject # the criterion that preference pairs follow; null writes none
