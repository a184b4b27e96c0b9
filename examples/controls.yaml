# Any subset of the controls makes a scene.
- id: text_only
  prompt: A ball rolls across a meadow.

- id: reference_only
  prompt: A kite sways in the wind.
  tags: [identity]
  subjects:
    - {name: kite, domain: object, references: [images/kite.png]}

- id: late_entry
  prompt: A ball drops into view.
  tags: [motion]
  size: [832, 480]
  subjects:
    - name: ball
      boxes: {0: null, 2: [356, 0, 476, 120], 24: [356, 320, 476, 440]} # absent until frame 2, at rest after 24

- id: camera_pan
  prompt: The camera pans right over a meadow.
  tags: [motion]
  size: [832, 480]
  camera:
    tracks:
      - {0: [600, 100], 48: [300, 100]}
      - {0: [600, 380], 48: [300, 380]}
