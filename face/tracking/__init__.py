"""Face tracking: from video frames to a 478-point mesh whose two sides are measured independently.

`tracker.FaceTracker` is the entry point. It detects the subject (`face_search`, `detector`, `reidentification`),
tracks the mesh (`landmark_tracker`, `keyframe`, `eyelid_refinement`) with a `mesh_model.MeshModel`
(`attention_mesh`, `mesh_v2`), and adds hand occlusion (`hands`) and cheek displacement (`cheeks`).

The package uses these coordinate systems. `pose.HeadPose` converts between the first three.

- Image coordinates, shape (..., 3) or (..., 2): pixels of the upright frame, x right, y down, z away from the
  camera. Integer coordinates are pixel centers. A `mesh`, shape (478, 3), is in image coordinates by default.
- Head coordinates, shape (..., 3): fixed to the skull, with the origin between the eyes, x to the subject's left,
  y down and z backwards. They are in head units: 1/90 of the outer canthal distance, about 1 mm.
- Plane coordinates, shape (..., 2): image points back-projected onto the head's plane z = 0, in head units.
- Crop coordinates: pixels of a model's input. A 3 x 3 matrix such as `crop_to_image` is an affine transform of
  homogeneous column vectors.

Left and right are the subject's. An axis of length 2 that indexes the sides is ordered left, right.
"""
