# Uses every key of a version-1 protocol, with the timing of the simulated subject.
version: 1
language: de
announce: 0s
words:
  wait: Schauen Sie in die Kamera.
  announce: "Wenn ich jetzt sage: {prompt}."
  go: Jetzt
  pause: Einen Moment, bitte.
  done: Das war alles.
side_check: {prompt: Kopf nach links drehen, duration: 3s}
steps:
  - {movement: rest, prompt: Gesicht entspannen, duration: 3s}
  - {movement: brow_raise, prompt: Augenbrauen heben, duration: 3s}
  - {movement: smile, prompt: Breit lächeln, duration: 3s, repeats: 2}
