# Two subjects, each with a look and a path. Coordinates refer to `size`, and frame keys count output frames.
prompt: A ball rolls across a meadow while a kite rises.
size: [832, 480]
subjects:
  - name: ball
    domain: object
    references: [images/ball.png, images/ball_turned.png]
    boxes: {0: [200, 280, 340, 420], 48: [490, 280, 630, 420]}
    tracks:
      - {0: [270, 295], 24: [470, 350], 48: [560, 405]}
  - name: kite
    domain: fantasy
    references: [images/kite.png]
    boxes: {0: [500, 120, 620, 280], 48: [240, 20, 360, 180]}
camera:
  tracks:
    - {0: [220, 60], 48: [190, 60]}
