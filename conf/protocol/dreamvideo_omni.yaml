# DreamVideo-Omni's user study (Table VI): each person picks the best video on each criterion.
task: best
per_person: null
criteria:
  subject:
    title: Subject fidelity
    question: In which do the subjects look most like the pictures?
    needs: references
  motion:
    title: Motion consistency
    question: Which follows the drawn boxes and points most closely?
    needs: controls
  text:
    title: Text alignment
    question: Which matches the description best?
  quality:
    title: Overall quality
    question: Which is the best video overall?
