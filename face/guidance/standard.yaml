version: 1
language: en
# Each prompt is announced for this long before the word "go".
announce: 4s
words:
  wait: Look at the camera. We will start in a moment.
  announce: "Relax. When I say now: {prompt}."
  go: Now
  pause: Relax. One moment, please.
  done: Relax. That was all. Thank you.
side_check: {prompt: Turn your head to your left, duration: 3s}
steps:
  - {movement: rest, prompt: Look at the camera and keep your face relaxed, duration: 4s}
  - {movement: brow_raise, prompt: Raise your eyebrows, duration: 3s, repeats: 2}
  - {movement: eye_closure, prompt: Close your eyes gently, duration: 3s, repeats: 2}
  - {movement: tight_eye_closure, prompt: Close your eyes tightly, duration: 3s}
  - {movement: smile, prompt: Smile as widely as you can, duration: 3s, repeats: 2}
  - {movement: snarl, prompt: Wrinkle your nose and lift your upper lip, duration: 3s}
  - {movement: cheek_puff, prompt: Puff out your cheeks, duration: 3s}
  - {movement: whistle, prompt: Purse your lips as if to whistle, duration: 3s}
