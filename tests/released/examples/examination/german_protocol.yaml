version: 1
language: de
announce: 4s
words:
  wait: Schauen Sie in die Kamera.
  announce: "Entspannen. Wenn ich jetzt sage: {prompt}."
  go: Jetzt
  pause: Einen Moment, bitte.
  done: Das war alles. Danke.
side_check: {prompt: Drehen Sie den Kopf nach links, duration: 3s}
steps:
  - {movement: rest, prompt: Gesicht entspannen, duration: 4s}
  - {movement: brow_raise, prompt: Augenbrauen heben, repeats: 2}
  - {movement: eye_closure, prompt: Augen sanft schließen}
  - {movement: smile, prompt: Breit lächeln}
  - {movement: whistle, prompt: Lippen spitzen}
