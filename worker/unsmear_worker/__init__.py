"""The job store, the queue, and running a job."""
