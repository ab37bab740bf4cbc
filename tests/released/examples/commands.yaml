# The commands in README.md and docs/ of release 0.1.0, by page and topic.
readme/measure: hemiflow run measure source=clip.mp4 out=results/first
readme/monitor: hemiflow run monitor source=webcam
readme/assess: hemiflow run assess source=browser subject=P-017
readme/train: hemiflow train symmetry-29 labels.csv --out trained
readme/demo: hemiflow demo  # What `make demo` runs.
alerts/watch: hemiflow run watch source=simulated:side=right out=results/watch
examination/live: hemiflow run assess source=browser subject=P-017
examination/video: hemiflow run assess source=visit.mp4 subject=P-017 date=2027-01-31 steps=steps.csv
examination/kinect: hemiflow run assess source=kinect
examination/units: hemiflow run assess source=units.csv steps=steps.csv
examination/recovery: hemiflow report results/january results/march results/june --out results/recovery
files/units: hemiflow run assess source=units.csv
fleet/serve: hemiflow serve fleet.yaml  # Also in README.md.
graphs/check: hemiflow check winks.yaml --channels
graphs/run: hemiflow run winks.yaml source=simulated out=results/winks
graphs/schema: hemiflow schema
kinect/assess: hemiflow run assess source=kinect record=true
kinect/check: hemiflow run monitor source=kinect open_browser=true
kinect/swap: hemiflow run monitor source=kinect:swap_units=true
kinect/replay: hemiflow run assess source=recording.hemiflow
live/monitor: hemiflow run monitor source=webcam
live/webcam_index: hemiflow run monitor source=webcam:1 duration=10min
live/webcam_name: hemiflow run monitor source=webcam:logitech,size=1920x1080
live/check: hemiflow check monitor
live/cameras: hemiflow cameras
live/record: hemiflow run monitor source=webcam record=true out=results/visit
live/replay: hemiflow run monitor source=results/visit/recording.hemiflow out=results/again
nodes/markdown: hemiflow nodes --markdown
protocol/origins: hemiflow run monitor source=simulated:repeat=true realtime=true origins=http://127.0.0.1:8000
remote/browser: hemiflow run monitor source=browser
remote/proxy: hemiflow run monitor source=browser port=8765 public_url=https://clinic.example
remote/certificate: hemiflow run monitor source=browser host=0.0.0.0 port=8443 certificate=fullchain.pem key=key.pem public_url=https://clinic.example:8443
simulation/speed: >-
  python -m timeit -n 1
  -s "from hemiflow.face.simulation.simulation import Simulation, Subject"
  -s "simulation = Simulation(Subject(), size=(640, 480))"
  "for i in range(720): simulation.frame(i / 30)"
teaching/teach: hemiflow run teach source=webcam person=people/P-17 labels="rest,smile,smile with synkinesis"
tracking/fetch: hemiflow models fetch
training/large_cohort: hemiflow cohort cohort --subjects 200 --seed 1  # Also shown without options.
training/train: hemiflow train fau-ensemble cohort/labels.csv --out trained
training/classify: hemiflow run gaber source=simulated:side=right classifier=trained
tutorial/nodes: hemiflow nodes motion:Motion
tutorial/check: hemiflow check door.yaml source=simulated --channels
tutorial/run: hemiflow run door.yaml source=rtsp://CAMERA/stream webhook=https://HOST/hook
