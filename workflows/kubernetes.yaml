# A scheduler, 32 workers, and a job that renders into a bucket.
#
# Build one image with `pip install ".[s3]"`, and put its name below. Then:
#
#     kubectl create secret generic chamferlab-s3 \
#         --from-literal=AWS_ACCESS_KEY_ID=... --from-literal=AWS_SECRET_ACCESS_KEY=...
#     kubectl apply -f workflows/kubernetes.yaml
#
# Whoever reaches a Dask port can run code there, so the policy admits only these pods.
apiVersion: v1
kind: List
items:
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: { name: chamferlab }
    spec:
      podSelector: &ours { matchLabels: { app: chamferlab } }
      ingress: [{ from: [{ podSelector: *ours }] }]

  - apiVersion: v1
    kind: Service
    metadata: { name: chamferlab-scheduler }
    spec:
      selector: &scheduler { app: chamferlab, role: scheduler }
      ports: [{ port: 8786 }]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: { name: chamferlab-scheduler }
    spec:
      selector: { matchLabels: *scheduler }
      template:
        metadata: { labels: *scheduler }
        spec:
          containers:
            - name: scheduler
              image: &image registry.example.com/chamferlab:0.1.0
              command: [dask, scheduler, --port, "8786"]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: { name: chamferlab-workers }
    spec:
      replicas: 32
      selector: { matchLabels: &worker { app: chamferlab, role: worker } }
      template:
        metadata: { labels: *worker }
        spec:
          containers:
            - name: worker
              image: *image
              command: [dask, worker, "tcp://chamferlab-scheduler:8786", --nthreads, "1"]
              envFrom: &credentials [{ secretRef: { name: chamferlab-s3 } }]
              resources: { requests: { cpu: "1", memory: 2Gi }, limits: { memory: 2Gi } }

  - apiVersion: batch/v1
    kind: Job
    metadata: { name: chamferlab-render }
    spec:
      backoffLimit: 4 # Each retry resumes.
      template:
        metadata: { labels: { app: chamferlab, role: driver } }
        spec:
          restartPolicy: Never
          containers:
            - name: driver
              image: *image
              command: [chamferlab, render, hands, -o, "s3://my-bucket/hands.zarr"]
              args: [--count, "1000000", --scheduler, "tcp://chamferlab-scheduler:8786"]
              env: [{ name: DASK_CHAMFERLAB__WORKER_TIMEOUT, value: 10m }]
              envFrom: *credentials
