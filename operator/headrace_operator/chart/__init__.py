"""Small programs that the Helm chart runs in its Pods. They are no public interface."""
