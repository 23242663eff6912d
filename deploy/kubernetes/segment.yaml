apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: segment
  labels:
    app.kubernetes.io/name: hyperswath
spec:
  job:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: hyperswath
        image: hyperswath:cuda
        command:
        - hyperswath
        - segment
        - --scheduler
        - tls://segment-scheduler:8786
        - --device
        - cuda
        - s3://imagery/scene.zarr
        - -o
        - s3://imagery/segments.zarr
        workingDir: /tmp
        env:
        - name: HOME
          value: /tmp
        - name: USER
          value: hyperswath
        - name: OMP_NUM_THREADS
          value: '2'
        - name: OPENBLAS_NUM_THREADS
          value: '2'
        - name: MKL_NUM_THREADS
          value: '2'
        - name: NUMBA_NUM_THREADS
          value: '2'
        - name: DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION
          value: 'True'
        - name: DASK_DISTRIBUTED__COMM__TLS__CA_FILE
          value: /run/hyperswath/key.pem
        - name: DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY
          value: /run/hyperswath/key.pem
        - name: DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT
          value: /run/hyperswath/key.pem
        - name: HYPERSWATH_WORKER_TIMEOUT
          value: '3600'
        - name: HYPERSWATH_CONNECT_TIMEOUT
          value: '3600'
        resources:
          requests:
            cpu: '2'
            memory: 8192Mi
          limits:
            cpu: '2'
            memory: 8192Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        volumeMounts:
        - name: tmp
          mountPath: /tmp
        - name: key
          mountPath: /run/hyperswath
        envFrom:
        - secretRef:
            name: s3-credentials
      volumes:
      - name: tmp
        emptyDir: {}
      - name: key
        secret:
          secretName: segment
  cluster:
    spec:
      worker:
        replicas: 2
        spec:
          restartPolicy: Always
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            seccompProfile:
              type: RuntimeDefault
          containers:
          - name: hyperswath
            image: hyperswath:cuda
            command:
            - python
            - -P
            - -m
            - hyperswath.jobs.serve
            - worker
            - tls://segment-scheduler:8786
            - --key
            - /run/hyperswath/key.pem
            - --threads
            - '4'
            - --mebibytes
            - '8192'
            workingDir: /tmp
            env:
            - name: HOME
              value: /tmp
            - name: USER
              value: hyperswath
            - name: OMP_NUM_THREADS
              value: '1'
            - name: OPENBLAS_NUM_THREADS
              value: '1'
            - name: MKL_NUM_THREADS
              value: '1'
            - name: NUMBA_NUM_THREADS
              value: '1'
            resources:
              requests:
                cpu: '4'
                memory: 8192Mi
                nvidia.com/gpu: '1'
              limits:
                cpu: '4'
                memory: 8192Mi
                nvidia.com/gpu: '1'
            securityContext:
              allowPrivilegeEscalation: false
              readOnlyRootFilesystem: true
              capabilities:
                drop:
                - ALL
            volumeMounts:
            - name: tmp
              mountPath: /tmp
            - name: key
              mountPath: /run/hyperswath
            envFrom:
            - secretRef:
                name: s3-credentials
          volumes:
          - name: tmp
            emptyDir: {}
          - name: key
            secret:
              secretName: segment
      scheduler:
        spec:
          restartPolicy: Always
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            seccompProfile:
              type: RuntimeDefault
          containers:
          - name: hyperswath
            image: hyperswath:cuda
            command:
            - python
            - -P
            - -m
            - hyperswath.jobs.serve
            - scheduler
            - --key
            - /run/hyperswath/key.pem
            - --port
            - '8786'
            workingDir: /tmp
            env:
            - name: HOME
              value: /tmp
            - name: USER
              value: hyperswath
            - name: OMP_NUM_THREADS
              value: '1'
            - name: OPENBLAS_NUM_THREADS
              value: '1'
            - name: MKL_NUM_THREADS
              value: '1'
            - name: NUMBA_NUM_THREADS
              value: '1'
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            resources:
              requests:
                cpu: '1'
                memory: 1024Mi
              limits:
                cpu: '1'
                memory: 1024Mi
            securityContext:
              allowPrivilegeEscalation: false
              readOnlyRootFilesystem: true
              capabilities:
                drop:
                - ALL
            volumeMounts:
            - name: tmp
              mountPath: /tmp
            - name: key
              mountPath: /run/hyperswath
            ports:
            - name: tcp-comm
              protocol: TCP
              containerPort: 8786
          volumes:
          - name: tmp
            emptyDir: {}
          - name: key
            secret:
              secretName: segment
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: segment
            dask.org/component: scheduler
          ports:
          - name: tcp-comm
            protocol: TCP
            port: 8786
            targetPort: tcp-comm
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: segment
  labels:
    app.kubernetes.io/name: hyperswath
spec:
  podSelector:
    matchLabels:
      dask.org/cluster-name: segment
  policyTypes:
  - Ingress
  ingress:
  - from:
    - podSelector:
        matchLabels:
          dask.org/cluster-name: segment
