/** Each runs on a new cluster, so that none pays for what another left behind. */
export const SECTIONS = {
  admission: { title: 'Admission', file: 'admission.ts' },
  lag: { title: "From a Job's end to its span", file: 'delivery.ts' },
  backlog: { title: 'Catching up', file: 'delivery.ts' },
  sidecar: { title: 'The sidecar', file: 'sidecar.ts' },
  instantJob: { title: 'Time added to a Job', file: 'sidecar.ts' },
  idle: { title: "The service's memory", file: 'scale.ts' },
  manyJobs: { title: 'Many Jobs', file: 'scale.ts' },
  keptJobs: { title: 'Ended Jobs that are kept', file: 'kept.ts' },
  largeObjects: { title: 'Very large objects', file: 'kept.ts' },
  churn: { title: 'Jobs that come and go', file: 'scale.ts' },
  jobMetrics: { title: 'Scraping the job metrics', file: 'job-metrics.ts' },
  schedules: { title: 'Many CronJobs', file: 'schedules.ts' },
  largeJob: { title: 'Writes, large Jobs and the command line', file: 'large-job.ts' },
  images: { title: 'Images', file: 'images.ts' },
};
