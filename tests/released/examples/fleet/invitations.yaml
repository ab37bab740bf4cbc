invitations:
  examination: {graph: assess, stills: true}
  in French: {graph: assess, protocol: french.yaml}
  with a mirrored camera: {graph: assess, mirrored: true}
