# Claims /dev/vfio for one writer. Another module that writes there, on the same nodes, is Blocked.
apiVersion: hub.kmm.sigs.x-k8s.io/v1beta1
kind: ManagedClusterModule
metadata:
  name: vfio
  annotations:
    modfleet.io/policy: required
spec:
  selector:
    passthrough: 'true'
  spokeNamespace: drivers
  moduleSpec:
    selector:
      node-role.kubernetes.io/worker: ''
    devicePlugin:
      container:
        image: registry.example.com/acme/vfio-plugin:1.3.0
        volumeMounts:
          - { name: vfio, mountPath: /dev/vfio }
          - { name: pci, mountPath: /sys/bus/pci, readOnly: true }
      volumes:
        - { name: vfio, hostPath: { path: /dev/vfio } }
        - { name: pci, hostPath: { path: /sys/bus/pci } }
---
apiVersion: modfleet.io/v1alpha1
kind: ModulePolicy
metadata:
  name: vfio
spec:
  hostVolumes:
    - { volume: vfio, accessMode: single-node-single-writer }
    - { volume: pci, accessMode: single-node-reader-only }
