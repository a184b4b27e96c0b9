# DomainShuttle 4.4 and Table 5: each person ranks the methods on 20 random scenes.
task: rank
per_person: 20
criteria:
  quality:
    title: Video quality
    question: Which looks best? Consider its beauty, how natural its colours and textures are, and whether things move smoothly, without freezing or jumping.
  text:
    title: Text controllability
    question: Which follows the description best, including the style, the kind of world and what the subjects do?
  subject:
    title: Subject consistency
    question: Which keeps the subjects of the pictures best? If the description asks for another style, lighting and style may change, but features such as hair and clothing should stay.
    needs: references
