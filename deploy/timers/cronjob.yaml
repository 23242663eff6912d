apiVersion: batch/v1
kind: CronJob
metadata:
  name: hyperswath-project
  labels:
    app.kubernetes.io/name: hyperswath
spec:
  schedule: 0 6 * * *
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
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
            image: hyperswath:0.1.0
            command:
            - hyperswath
            - run
            - /data/project.toml
            - --quiet
            workingDir: /data
            env:
            - name: HOME
              value: /tmp
            - name: USER
              value: hyperswath
            - name: OMP_NUM_THREADS
              value: '8'
            - name: OPENBLAS_NUM_THREADS
              value: '8'
            - name: MKL_NUM_THREADS
              value: '8'
            - name: NUMBA_NUM_THREADS
              value: '8'
            resources:
              requests:
                cpu: '8'
                memory: 16384Mi
              limits:
                cpu: '8'
                memory: 16384Mi
            securityContext:
              allowPrivilegeEscalation: false
              readOnlyRootFilesystem: true
              capabilities:
                drop:
                - ALL
            volumeMounts:
            - name: tmp
              mountPath: /tmp
            - name: volume-0
              mountPath: /data
            envFrom:
            - secretRef:
                name: s3-credentials
          volumes:
          - name: tmp
            emptyDir: {}
          - name: volume-0
            persistentVolumeClaim:
              claimName: imagery
              readOnly: false
