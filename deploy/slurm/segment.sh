#!/usr/bin/env bash
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=2
#SBATCH --mem=16384M
#SBATCH --time=12:00:00
#SBATCH --partition=compute
#SBATCH --account=landcover
#SBATCH --job-name=hyperswath-segment
#SBATCH --output=hyperswath-%j.log
#SBATCH --open-mode=append
#SBATCH --requeue

set -e
start=$PWD
module load python/3.11
cd "$start"
export OMP_NUM_THREADS=2 OPENBLAS_NUM_THREADS=2 MKL_NUM_THREADS=2 NUMBA_NUM_THREADS=2
exec /opt/hyperswath/bin/python -P -m hyperswath.jobs.driver '{"workers":4,"cores":8,"memory":"16GiB","gpus":1,"walltime":"2:00:00","driver_walltime":"12:00:00","queue":"gpu","driver_queue":"compute","account":"landcover","setup":["module load python/3.11"],"python":"/opt/hyperswath/bin/python","image":"hyperswath:0.1.0","volumes":["imagery:/data"],"secrets":["s3-credentials"]}' segment --device cuda scene.tif -o segments.zarr
